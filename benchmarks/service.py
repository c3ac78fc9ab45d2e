"""`medner serve` under 32 clients on loopback, beside `pipe` on the same texts, with every reply checked.

python benchmarks/service.py MODEL ANNOTATED_FILE [--seconds 60] [--texts 1] [--precision auto]
"""

import argparse
import asyncio
import itertools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any

import medner_jax
from medner_jax.cli.process import keep_freed_memory, reduce_garbage_collection
from medner_jax.formats.writers.native import native_record

from rules import seconds

CLIENTS = 32

Reply = tuple[int, float, bytes]
"""Which request, its seconds, and the body."""


async def load(port: int, bodies: Sequence[bytes], duration: float) -> list[Reply]:
    """Bare streams, since the clients share the machine's cores with the service."""
    turns, deadline, replies = itertools.cycle(enumerate(bodies)), time.perf_counter() + duration, []
    head = (
        b"POST /v1/entities HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    )

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (began := time.perf_counter()) < deadline:
            index, body = next(turns)
            writer.write(head % len(body) + body)
            headers = await reader.readuntil(b"\r\n\r\n")
            assert headers.startswith(b"HTTP/1.1 200"), headers
            answer = await reader.readexactly(int(headers.partition(b"content-length:")[2].split()[0]))
            replies.append((index, time.perf_counter() - began, answer))
        writer.close()

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return replies


def spans(record: dict[str, Any]) -> dict[tuple[Any, ...], float]:
    return {(e["start"], e["end"], e["label"], e.get("status")): e["score"] for e in record["entities"]}


def main(arguments: argparse.Namespace) -> None:
    keep_freed_memory()
    reduce_garbage_collection()
    texts, size = [document.text for document in medner_jax.read(arguments.file)], arguments.texts
    recognizer = medner_jax.load(arguments.model, precision=arguments.precision)
    expected = [spans(native_record(document)) for document in recognizer.pipe(texts)]
    bodies = [json.dumps({"texts": texts[at : at + size]}).encode() for at in range(0, len(texts), size)]
    command = [sys.executable, "-m", "medner_jax", "serve", arguments.model, "--precision", arguments.precision]
    with subprocess.Popen([*command, "--port", "0"], stderr=subprocess.PIPE, text=True) as service:
        try:
            ready = next(line for line in service.stderr or () if line.startswith("Serving on"))
            piped = sum(map(len, texts)) / seconds(lambda: list(recognizer.pipe(texts)), 2)
            began = time.perf_counter()
            replies = asyncio.run(load(int(ready.rpartition(":")[2].partition("/")[0]), bodies, arguments.seconds))
            taken = time.perf_counter() - began
        finally:
            service.terminate()
    characters = same = either = 0
    gap = 0.0
    for index, _, body in replies:
        for place, record in enumerate(json.loads(body)["documents"], start=index * size):
            assert record["text"] == texts[place]
            found, wanted = spans(record), expected[place]
            characters, same = characters + len(record["text"]), same + len(found.keys() & wanted.keys())
            either += len(found.keys() | wanted.keys())
            gap = max([gap, *(abs(found[key] - wanted[key]) for key in found.keys() & wanted.keys())])
    cuts = statistics.quantiles([1000 * duration for _, duration, _ in replies], n=100)
    print(f"{len(replies):,} replies; p50 {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms")
    print(f"{characters / taken:,.0f} characters a second: {characters / taken / piped:.0%} of pipe's {piped:,.0f}")
    print(f"{same:,} of {either:,} entities are pipe's ({same / max(either, 1):.2%}); scores differ by up to {gap:.1g}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--texts", type=int, default=1, help="in each request")
    parser.add_argument("--precision", default="auto")
    main(parser.parse_args())
