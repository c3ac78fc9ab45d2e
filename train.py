"""Train a tagger: `python train.py --config configs/ours.py`. The same as `medner train`."""

import sys

from medner_jax.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
