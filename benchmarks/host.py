"""How fast one core can feed a card: `pipe`, with the network's outputs replayed from memory.

python benchmarks/host.py MODEL FILE [--text-column C...]
"""

import argparse
import statistics
import time
from collections.abc import Sequence

import medner_jax
from medner_jax import StatusConfig
from medner_jax.cli.options import add_reading_options, reading_options
from medner_jax.cli.process import keep_freed_memory, reduce_garbage_collection
from medner_jax.encoding.packing import Rows
from medner_jax.formats import read_texts
from medner_jax.inference import Recognizer
from medner_jax.inference.forward import ModelForward
from medner_jax.nn.tagger import Tagging

_ROWS_ON_A_CARD = 64


def replay_network(recognizer: Recognizer) -> None:
    """From now on, the network runs only for rows that it has not seen."""
    assert isinstance(recognizer.forward, ModelForward)
    network = recognizer.forward.network
    run, seen = network.run, dict[bytes, Tagging]()

    def replayed(rows: Rows) -> Tagging:
        if (key := rows.ids.tobytes()) not in seen:
            seen[key] = run(rows)
        return seen[key]

    network.run = replayed  # type: ignore[method-assign]


def characters_a_cpu_second(recognizer: Recognizer, texts: Sequence[str]) -> float:
    began = time.process_time()
    return sum(len(document.text) for document in recognizer.pipe(texts)) / (time.process_time() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--rounds", type=int, default=7)
    add_reading_options(parser, annotations=False)
    arguments = parser.parse_args()
    keep_freed_memory()
    reduce_garbage_collection()
    texts = [text for row in read_texts(arguments.file, reading_options(arguments)) for text in row.column_texts()]
    for status in (StatusConfig(source="rules"), StatusConfig(source="none")):
        recognizer = medner_jax.load(arguments.model, batch_size=_ROWS_ON_A_CARD, status=status)
        replay_network(recognizer)
        entities = sum(len(document.entities) for document in recognizer.pipe(texts))
        rates = [characters_a_cpu_second(recognizer, texts) for _ in range(arguments.rounds)]
        spread = f"{min(rates):,.0f} to {max(rates):,.0f}"
        print(f"--status {status.source}: {statistics.median(rates):,.0f} characters a second ({spread})")
    print(f"{len(texts):,} texts, {sum(map(len, texts)):,} characters, {entities:,} entities")


if __name__ == "__main__":
    main()
