"""Writing a corpus as a folder that --data reads back with the same splits."""

from collections.abc import Sequence
from pathlib import Path

from medner_jax.corpora.corpus import Corpus
from medner_jax.errors import MednerError
from medner_jax.formats import choose_output
from medner_jax.progress import say


def write_splits(corpus: Corpus, folder: Path, *, overwrite: bool = False, inputs: Sequence[str | Path] = ()) -> None:
    """Write each split as JSON Lines. A new folder is private to this user, because the data may be sensitive."""
    if not corpus.test and (folder / "test.jsonl").exists():
        raise MednerError(f"{folder} has a test set of some other data. Choose another folder.")
    is_new = not folder.exists()
    outputs = {
        name: choose_output(folder / f"{name}.jsonl", None, overwrite=overwrite, inputs=[*inputs, *corpus.files])
        for name in corpus.splits
    }
    if is_new:
        folder.chmod(0o700)
    for name, split in corpus.splits.items():
        outputs[name].write(split.documents)
        say(f"{outputs[name].path}: {split.describe()}")
