"""Public corpora, fetched from pinned addresses and checked against their hashes."""

import hashlib
import http.client
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from medner_jax.errors import MednerError
from medner_jax.files import cache_folder, publishing
from medner_jax.progress import say

_SECONDS_TO_ANSWER = 15
_MAX_BYTES = 256 * 2**20


@dataclass(frozen=True)
class PublicCorpus:
    address: str
    sha256: Mapping[str, str]
    credit: str


PUBLIC_CORPORA = {
    "cmedqaner": PublicCorpus(
        "https://raw.githubusercontent.com/alibaba-research/ChineseBLUE/"
        "52eefc9d5cb1839348546c8a473c633d4d9d60a8/data/cMedQANER",
        {
            "train.txt": "f8fb2385e00b91c6062b3ced1fef730c07f793d5a20ed2f3631f96b96e9fd2b2",
            "dev.txt": "24edab3aa8b7d8c45e638ad4a2e0437c09cbf4ea14d429fc5a4387f2e907f9d6",
            "test.txt": "68975c9ce692c0d07fe7b2e17762191d2ca55048e6a23819b77de6f943109ffb",
        },
        "cMedQANER, from ChineseBLUE (Zhang et al., 2020; Apache-2.0; for research)",
    )
}


def fetch(name: str) -> Path:
    """The folder that holds the corpus's files, each with the right hash."""
    corpus, folder = PUBLIC_CORPORA[name], cache_folder("corpora") / name
    folder.mkdir(exist_ok=True)
    missing = [file for file in corpus.sha256 if not _is_intact(folder / file, corpus.sha256[file])]
    if missing:
        say(f"Downloading {corpus.credit}.")
    for index, file in enumerate(missing):
        if problem := _download(f"{corpus.address}/{file}", folder / file, corpus.sha256[file]):
            addresses = "".join(f"\n  {corpus.address}/{file}" for file in missing[index:])
            raise MednerError(
                f"Could not download {name}: {problem}. Get these files some other way:{addresses}\n"
                f"Put them, unchanged, in {folder} and run the command again."
            )
    return folder


def _is_intact(path: Path, sha256: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256


def _download(address: str, path: Path, sha256: str) -> str | None:
    """What went wrong, if anything did."""
    try:
        with urllib.request.urlopen(address, timeout=_SECONDS_TO_ANSWER) as response:
            content = response.read(_MAX_BYTES)
    except (OSError, http.client.HTTPException) as error:
        return str(error)
    if hashlib.sha256(content).hexdigest() != sha256:
        return f"{path.name} arrived with the wrong SHA-256 hash"
    with publishing(path) as scratch:
        scratch.write_bytes(content)
    return None
