"""`python -m medner_jax` is `medner`."""

from medner_jax.cli import main

main()
