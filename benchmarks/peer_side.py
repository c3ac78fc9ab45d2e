"""The peers: PyTorch as research code and tuned, ONNX Runtime in int8, and the transformers pipeline.

They are spared some of our work: their windows do not overlap, and the CRF peers give no scores.
"""

import itertools
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torchcrf
import transformers
from torch import Tensor

from medner_jax import Document
from medner_jax.encoding.tags import BEGIN, END, SINGLE, tag_count, tag_names, tags_of
from medner_jax.records import Span, keep_longest

from racing import Work
from torch_tagger import MaskedCrf, Scorer
from workload import CRF_LENGTH, CRF_ROWS, CRF_TYPES, SENTENCE, Workload

warnings.simplefilter("ignore")
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_SCRIPT = """import sys
from transformers import pipeline
print(pipeline("token-classification", sys.argv[1], aggregation_strategy="simple")(sys.argv[2]))
"""


class Style(NamedTuple):
    length: int
    tuned: bool
    """bfloat16 where the hardware has it, batches sorted by length and padded to their longest, and fused AdamW."""
    compiled: str | None = None
    dense: bool = False
    """BERT and one dense layer, with no CRF: a smaller model than ours, but the one that most people run."""

    @property
    def dtype(self) -> torch.dtype:
        native = torch.cuda.is_bf16_supported(False) if DEVICE == "cuda" else torch.cpu._is_avx512_bf16_supported()
        return torch.bfloat16 if self.tuned and native else torch.float32


STYLES = {
    "research": Style(256, False),
    "tuned": Style(128, True),
    "dense": Style(128, True, dense=True),
    "compiled": Style(128, True, "default"),
    "graphs": Style(128, True, "reduce-overhead"),
}


class Window(NamedTuple):
    text: int
    start: int
    characters: str


def write_encoder(workload: Workload, name: str | None) -> None:
    """With no `name`, a random BERT-base whose vocabulary has the workload's characters."""
    labels = {"id2label": dict(enumerate(tag_names(workload.labels)))}
    if name:
        model = transformers.BertForTokenClassification.from_pretrained(name, **labels)
        vocabulary = transformers.AutoTokenizer.from_pretrained(name).get_vocab()
        tokens = sorted(vocabulary, key=vocabulary.get)[: model.config.vocab_size]
    else:
        model = transformers.BertForTokenClassification(transformers.BertConfig(vocab_size=21128, **labels))
        texts = [SENTENCE, *workload.texts, *(document.text for document in workload.train)]
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set("".join("".join(texts).lower().split())))]
    model.save_pretrained(workload.encoder)
    (workload.encoder / "vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8", newline="\n")
    transformers.BertTokenizer.from_pretrained(workload.encoder, model_max_length=512).save_pretrained(workload.encoder)


class Batcher:
    def __init__(self, workload: Workload, style: Style, size: int, *, by_tokens: bool = False) -> None:
        """`by_tokens`, a sorted batch takes as many windows as fit in `size` full ones, as our packed rows do."""
        self._ids = transformers.AutoTokenizer.from_pretrained(workload.encoder).get_vocab()
        self._style, self._size, self._by_tokens = style, size, by_tokens and style.tuned and size > 1

    def batches(self, texts: Sequence[str]) -> list[list[Window]]:
        step = self._style.length - 2
        windows = [
            Window(n, at, text[at : at + step]) for n, text in enumerate(texts) for at in range(0, len(text), step)
        ]
        if self._style.tuned:
            windows.sort(key=lambda window: len(window.characters))
        batches: list[list[Window]] = [[]]
        for window in windows:
            length = len(window.characters) + 2 if self._by_tokens else self._style.length
            if (len(batches[-1]) + 1) * length > self._size * self._style.length:
                batches.append([])
            batches[-1].append(window)
        return batches

    def tensors(self, batch: Sequence[Window]) -> tuple[Tensor, Tensor]:
        length = max(len(window.characters) for window in batch) + 2 if self._style.tuned else self._style.length
        ids, unknown = np.zeros((len(batch), length), np.int64), self._ids["[UNK]"]
        for row, window in zip(ids, batch, strict=True):
            tokens = ["[CLS]", *map(str.lower, window.characters), "[SEP]"]
            row[: len(tokens)] = [self._ids.get(token, unknown) for token in tokens]
        return torch.from_numpy(ids).to(DEVICE), torch.from_numpy(ids != 0).to(DEVICE)


def _scorer(workload: Workload, style: Style) -> Any:
    scorer = Scorer(workload.encoder, len(workload.labels), full=not style.dense).to(DEVICE)
    return torch.compile(scorer, dynamic=True, mode=style.compiled) if style.compiled else scorer


def training(workload: Workload, style_name: str, batch_size: int) -> Work:
    style, types = STYLES[style_name], len(workload.labels)
    scorer, crf = _scorer(workload, style).train(), MaskedCrf(types).to(DEVICE)
    parameters = [*scorer.parameters(), *(() if style.dense else crf.parameters())]
    optimizer = torch.optim.AdamW(parameters, 5e-5, fused=style.tuned or None)
    batcher = Batcher(workload, style, batch_size)
    tags = [_tags(document, workload.labels) for document in workload.train]
    epoch = batcher.batches([document.text for document in workload.train])
    # Evenly spaced, so that a few sorted batches stand for the epoch. Research code's steps are all alike, and slow.
    steps = workload.steps if style.tuned else 1
    batches = [epoch[(2 * number + 1) * len(epoch) // (2 * steps)] for number in range(steps)]

    counted = batches if style.tuned else epoch  # Padded steps cost the same whatever they hold.
    characters_in_a_step = sum(len(window.characters) for batch in counted for window in batch) / len(counted)

    def work() -> float:
        for batch in batches:
            ids, mask = batcher.tensors(batch)
            gold = np.zeros((len(batch), ids.shape[1] - 2), np.int64)
            for row, (text, start, characters) in zip(gold, batch, strict=True):
                row[: len(characters)] = tags[text][start : start + len(characters)]
            with torch.autocast(DEVICE, torch.bfloat16, enabled=style.dtype == torch.bfloat16):
                scores = scorer(ids, mask)
            targets, real = torch.from_numpy(gold).to(DEVICE), mask[:, 2:]
            if style.dense:
                loss = torch.nn.functional.cross_entropy(scores.mT, targets.masked_fill(~real, -100))
            else:
                loss = -crf(scores, targets, real, reduction="mean")
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            crf.forbid()
        loss.item()  # Waits for the device.
        return steps * characters_in_a_step

    return work


def _tags(document: Document, labels: Sequence[str]) -> np.ndarray:
    spans = [Span(entity.start, entity.end, labels.index(entity.label)) for entity in keep_longest(document.entities)]
    return tags_of(spans, len(document.text), len(labels))


Tagging = Callable[[Sequence[str]], list[list[tuple[int, int, str]]]]


def _tagging(
    workload: Workload, batcher: Batcher, scorer: Callable[[Tensor, Tensor], Tensor], *, dense: bool = False
) -> Tagging:
    crf = MaskedCrf(len(workload.labels)).to(DEVICE)
    decode = _best_tags if dense else crf.decode_at_once if DEVICE == "cuda" else crf.decode

    @torch.inference_mode()
    def tag(texts: Sequence[str]) -> list[list[tuple[int, int, str]]]:
        found: list[list[tuple[int, int, str]]] = [[] for _ in texts]
        for batch in batcher.batches(texts):
            ids, mask = batcher.tensors(batch)
            for window, path in zip(batch, decode(scorer(ids, mask), mask[:, 2:]), strict=True):
                found[window.text] += _entities(path, window.start, workload.labels)
        return found

    return tag


def _best_tags(scores: Tensor, real: Tensor) -> list[list[int]]:
    return scores.argmax(-1).masked_fill(~real, 0).tolist()


def _entities(path: Sequence[int], offset: int, labels: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    start = offset
    for position, tag in zip(itertools.count(offset), path):
        kind, label = divmod(tag - 1, len(labels))
        start = position if kind in (BEGIN, SINGLE) else start
        if kind in (END, SINGLE):
            yield start, position + 1, labels[label]


def _torch_tagging(workload: Workload, style_name: str, batch_size: int) -> Tagging:
    style = STYLES[style_name]
    batcher, scorer = Batcher(workload, style, batch_size, by_tokens=True), _scorer(workload, style)
    return _tagging(workload, batcher, scorer.to(style.dtype).eval(), dense=style.dense)


def _over_texts(tag: Callable[[Any], Sequence[Any]], texts: Sequence[str]) -> Work:
    return lambda: sum(len(text) for text, _ in zip(texts, tag(texts), strict=True))


def prediction(workload: Workload, style_name: str, batch_size: int) -> Work:
    return _over_texts(_torch_tagging(workload, style_name, batch_size), workload.texts)


def sentence(workload: Workload) -> Work:
    tag = _torch_tagging(workload, "tuned", 1)
    return lambda: len(tag([SENTENCE]))


def onnx_int8(workload: Workload, batch_size: int) -> Work:
    """BERT and a dense layer, with fused attention and dynamic quantisation, under pytorch-crf's Viterbi."""
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    batcher, path = Batcher(workload, STYLES["tuned"], batch_size, by_tokens=True), str(workload.folder / "bert.onnx")
    scorer = Scorer(workload.encoder, len(workload.labels), full=False).eval()
    sizes, axes = scorer.bert.config, {0: "rows", 1: "tokens"}
    example = tuple(tensor.cpu() for tensor in batcher.tensors(batcher.batches([SENTENCE, SENTENCE[:9]])[0]))
    names = {"input_names": ["ids", "mask"], "dynamic_axes": {"ids": axes, "mask": axes}}
    torch.onnx.export(scorer, example, path, dynamo=False, **names)
    optimize_model(path, "bert", sizes.num_attention_heads, sizes.hidden_size).save_model_to_file(path)
    quantize_dynamic(path, path, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    torch.set_num_threads(1)  # Otherwise PyTorch's idle threads spin against ONNX Runtime's.

    def scores(ids: Tensor, mask: Tensor) -> Tensor:
        (found,) = session.run(None, {"ids": ids.cpu().numpy(), "mask": mask.cpu().numpy()})
        return torch.from_numpy(found).to(DEVICE)

    return _over_texts(_tagging(workload, batcher, scores), workload.texts)


def pipeline(workload: Workload) -> Work:
    tagger = transformers.pipeline(
        "token-classification", str(workload.encoder), aggregation_strategy="simple", stride=16
    )
    return _over_texts(tagger, workload.texts)


def script(workload: Workload) -> Work:
    words = [sys.executable, "-c", _SCRIPT, str(workload.encoder), SENTENCE]
    return lambda: len([subprocess.run(words, check=True, capture_output=True)])


def crf(_: Workload, job: str) -> Work:
    """With no mask at all, which is its fastest case."""
    layer = torchcrf.CRF(tag_count(CRF_TYPES), batch_first=True).to(DEVICE)
    scores = torch.randn(CRF_ROWS, CRF_LENGTH, layer.num_tags, device=DEVICE, requires_grad=True)
    gold = torch.zeros(CRF_ROWS, CRF_LENGTH, dtype=torch.long, device=DEVICE)
    if job == "viterbi":
        return torch.inference_mode()(lambda: len([layer.decode(scores)]))
    return lambda: len([torch.autograd.grad(layer(scores, gold), [scores, *layer.parameters()])[0].sum().item()])
