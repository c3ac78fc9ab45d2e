"""The main paper's baseline: zero-shot prompting of a chat model through an OpenAI-compatible endpoint."""

import hashlib
import json
import os
import re
import urllib.parse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from medner_jax.errors import MednerError, require_extra
from medner_jax.experiments.data import rename_types
from medner_jax.experiments.measures import Measures, counts_of
from medner_jax.files import read_json, write_json
from medner_jax.progress import progress_bar
from medner_jax.records import Document, Entity, keep_longest
from medner_jax.text import fold

KEY_VARIABLE = "MEDNER_LLM_KEY"

_CACHE_VERSION = 2  # Increase this when the parsing of replies changes.
_FAILURES_IN_A_ROW = 5
_UNKNOWN_TYPE = "(unknown type)"
_MEANINGS = {
    "amo": "用量", "bod": "身体部位", "che": "检查", "cla": "类别", "con": "条件", "cro": "人群", "deg": "程度",
    "dep": "科室", "dis": "疾病", "drd": "药物剂型", "drt": "药味", "dru": "药物", "dur": "持续时间",
    "eff": "中药功效", "equ": "医疗设备", "fog": "饮食类别", "fre": "频率", "mic": "微生物", "pas": "既往史",
    "pos": "可能性", "pre": "注意事项", "rea": "原因", "sig": "体征", "sur": "手术", "sym": "症状",
    "tev": "检查结果", "pro": "医疗操作", "ite": "检验项目",
}  # fmt: skip
# None of the paper's 26 types is called treatment, so its surgery type is used instead.
_FIVE = ("body", "bod", "symptom", "sym", "check", "che", "test", "ite", "disease", "dis", "treatment", "sur", "pro")


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    max_tokens: int = 1024
    seconds: float = 60
    five_types: tuple[str, ...] = ()
    proxy: str | None = None

    def __post_init__(self) -> None:
        if urllib.parse.urlsplit(self.url).scheme not in ("http", "https") or not self.model:
            raise MednerError("--llm-url must begin with http:// or https://, and needs --llm-model.")
        require_extra("openai", "llm")
        if self.max_tokens < 1 or not self.seconds > 0:
            raise MednerError("--llm-max-tokens and --llm-seconds must be above 0.")

    def five_of(self, labels: Sequence[str]) -> list[str]:
        chosen = [x for x in labels if (x in self.five_types if self.five_types else x.lower() in _FIVE)]
        if not chosen or len(chosen) < len(self.five_types):
            raise MednerError(f"Name the five types to prompt for with --llm-types. The data has {', '.join(labels)}.")
        return chosen


def prompt_for(labels: Sequence[str]) -> str:
    types = "、".join(
        f"{label}（{_MEANINGS[label.lower()]}）" if label.lower() in _MEANINGS else label for label in labels
    )
    return (
        f"找出用户文本中的医学实体。实体类型只有：{types}。实体必须逐字抄自文本。"
        '只输出一个 JSON 数组，例如 [{"text": "实体", "type": "类型"}]；没有实体时输出 []。'
    )


def measure_prompting(gold: Sequence[Document], labels: Sequence[str], endpoint: Endpoint, cache: Path) -> Measures:
    """Prompt the model for each text and score its replies, which are cached in `cache`.

    If a request fails, all gold entities of that text count as missed. The request is sent again on the next run.
    """
    prompt, answers, unreached = prompt_for(labels), [], []
    in_a_row = 0
    cache.mkdir(parents=True, exist_ok=True)
    with _client(endpoint) as client:
        for document in progress_bar(iterable=gold, desc="prompting", unit=" texts", delay=1):
            key = json.dumps([_CACHE_VERSION, endpoint.url, endpoint.model, prompt, document.text]).encode()
            kept = cache / f"{hashlib.sha256(key).hexdigest()}.json"
            if not kept.exists():
                reply, problem = _ask(client, endpoint, prompt, document.text)
                unreached += [problem] if problem else []
                in_a_row = in_a_row + 1 if problem else 0
                if (answer := align_mentions(document.text, reply, labels)) is not None:
                    write_json(kept, answer)
            answers.append(read_json(kept) if kept.exists() else None)
            if in_a_row == min(_FAILURES_IN_A_ROW, len(gold)):
                raise MednerError(
                    f"{in_a_row} requests in a row failed ({unreached[-1]}). "
                    f"Check --llm-url, --llm-model and {KEY_VARIABLE}."
                )
    good = [answer or {"spans": [], "invented": []} for answer in answers]
    predicted = [
        document.with_entities(
            Entity(start, end, label, document.text[start:end]) for start, end, label in own["spans"]
        )
        for document, own in zip(gold, good, strict=True)
    ]
    invented = [own["invented"] for own in good]
    notes = {
        "failed requests": len(unreached),
        "unreadable replies": answers.count(None) - len(unreached),
        "invented mentions": sum(map(len, invented)),
    }
    asked_for = rename_types(gold, {label: label for label in labels})
    return Measures(endpoint.model, *counts_of(asked_for, predicted, invented), notes=notes)


def _client(endpoint: Endpoint) -> Any:
    import openai

    # Redirects and system proxies are off, so texts go only to the user's URL. The OpenAI key, organisation and project
    # from the environment are not sent.
    return openai.OpenAI(
        base_url=endpoint.url,
        api_key=os.environ.get(KEY_VARIABLE) or "none",
        default_headers={"OpenAI-Organization": openai.Omit(), "OpenAI-Project": openai.Omit()},  # type: ignore[dict-item]
        timeout=endpoint.seconds,
        max_retries=1,
        http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=False, proxy=endpoint.proxy),
    )


def _ask(client: Any, endpoint: Endpoint, prompt: str, text: str) -> tuple[str, str | None]:
    """Return (reply, None), or ("", error name). The server's error message is dropped: it may quote the text."""
    import openai

    messages = [
        {"role": "system", "content": prompt},
        {"role": "user", "content": text.encode(errors="replace").decode()},
    ]
    try:
        completion = client.chat.completions.create(
            model=endpoint.model, messages=messages, temperature=0, max_tokens=endpoint.max_tokens
        )
        choice = completion.choices[0]
        # A truncated or filtered reply is discarded, even if it contains a list.
        return "" if choice.finish_reason in ("length", "content_filter") else choice.message.content or "", None
    except (openai.OpenAIError, AttributeError, IndexError, TypeError, ValueError) as error:
        return "", " ".join(filter(None, (type(error).__name__, str(getattr(error, "status_code", "")))))


def align_mentions(text: str, reply: str, labels: Sequence[str]) -> dict[str, Any] | None:
    """Find every occurrence in `text` of each mention in the reply. On overlap, the longest wins.

    Return the spans and the types of the invented mentions, or None if the reply is not the requested JSON list.
    """
    reply = reply.rpartition("</think>")[2]
    if "<think>" in reply:
        return None
    try:
        listed = json.loads(reply[reply.index("[") : reply.rindex("]") + 1])
        mentions = dict.fromkeys((fold(each["text"].strip()), each["type"].strip().casefold()) for each in listed)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None
    names = {_MEANINGS.get(label.lower(), ""): label for label in labels} | {
        label.casefold(): label for label in labels
    }
    folded, found, invented = fold(text), [], []
    for mention, kind in mentions:
        label = names.get(kind.partition("（")[0]) if kind else None
        places = [match.span() for match in re.finditer(re.escape(mention), folded)] if mention and label else []
        found += [Entity(start, end, str(label), text[start:end]) for start, end in places]
        invented += [] if places else [label or _UNKNOWN_TYPE]
    return {
        "spans": [[entity.start, entity.end, entity.label] for entity in keep_longest(found)],
        "invented": invented,
    }
