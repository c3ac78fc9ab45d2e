"""How many of the entities that models find in correct queries they lose in misspelt ones.

    python benchmarks/misspelling.py PAIRS MODEL...

Each line of PAIRS is a misspelt query, a tab and the correct one of the same length, as in MCSCSet.
"""

import argparse
from pathlib import Path

import medner_jax
from medner_jax.evaluation.scores import span_keys


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("models", nargs="+")
    arguments = parser.parse_args()
    rows = (line.split("\t") for line in arguments.pairs.read_text(encoding="utf-8-sig").splitlines())
    misspelt, correct = zip(*((wrong, right) for wrong, right in rows if wrong != right), strict=True)
    for name in arguments.models:
        recognizer = medner_jax.load(name, status=medner_jax.StatusConfig(source="none"))
        before, after = (list(map(span_keys, recognizer.pipe(texts))) for texts in (correct, misspelt))
        found, lost = sum(map(len, before)), sum(len(a - b) for a, b in zip(before, after, strict=True))
        print(f"{name}: {lost:,} of {found:,} entities lost ({lost / found:.1%}) in {len(correct):,} pairs")


if __name__ == "__main__":
    main()
