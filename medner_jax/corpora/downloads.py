"""Public corpora, fetched from pinned addresses and checked against their hashes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from medner_jax.errors import MednerError
from medner_jax.files import cache_folder
from medner_jax.progress import say

_SECONDS_TO_ANSWER = 15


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
    """Download the corpus files that are missing or have the wrong hash, and return their folder."""
    import pooch

    corpus, folder = PUBLIC_CORPORA[name], cache_folder("corpora") / name
    folder.mkdir(exist_ok=True)
    if not all((folder / file).exists() for file in corpus.sha256):
        say(f"Downloading {corpus.credit}.")
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=_SECONDS_TO_ANSWER)
    for file, sha256 in corpus.sha256.items():
        try:
            pooch.retrieve(f"{corpus.address}/{file}", sha256, file, folder, downloader=downloader)
        except (OSError, ValueError) as error:
            addresses = "".join(f"\n  {corpus.address}/{file}" for file in corpus.sha256)
            raise MednerError(
                f"Could not download {name} ({error}). Get these files some other way:{addresses}\n"
                f"Put them, unchanged, in {folder} and run the command again."
            ) from None
    return folder
