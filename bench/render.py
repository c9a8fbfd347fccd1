"""Rendering beside oh-my-pi, start-up time and peak memory.

    npm install --prefix PEER bun @oh-my-pi/snapcompact@18.2.3    # outside this repository
    python -m bench.render PEER [--write]

Both renderers run in a process that has drawn other text once, so fonts are loaded, and neither
has a page cache. Each round takes a different stretch of text, and both return base64 blocks.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import snapcompact
from bench import corpus
from bench.record import record, table

ROUNDS = 15
SIZES_CHARS = (50_000, 1_400_000)
MEMORY_CHARS = 20_000_000
COMMAND = [sys.executable, "-m", "snapcompact", "render"]
BASELINE = """
import numpy, PIL.Image, freetype, tiktoken
from snapcompact.models import profile_for
profile_for(None).text_tokens("loads the vocabulary")
"""


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def draw(text: str) -> list:
    return snapcompact.render(text, model="claude-fable-5").blocks


def run(command: list) -> None:
    subprocess.run(command, check=True, capture_output=True)


def beside_peer(transcript: str, peer: Path, scratch: Path) -> str:
    script = Path(__file__).with_name("render_peer.ts")
    command = [peer / "node_modules/.bin/bun", script, peer]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as bun:

        def peer_seconds(text: str) -> float:
            (scratch / "peer.txt").write_text(text, "utf-8")
            print(scratch / "peer.txt", file=bun.stdin, flush=True)
            return json.loads(bun.stdout.readline())["seconds"]

        peer_seconds(transcript[-50_000:])
        draw(transcript[-50_000:])
        rows = []
        for size in SIZES_CHARS:
            step = (len(transcript) - size) // ROUNDS
            texts = [transcript[round_ * step :][:size] for round_ in range(ROUNDS)]
            times = [(peer_seconds(text), seconds(draw, text)) for text in texts]
            ratios = [theirs / ours for theirs, ours in times]
            medians = [statistics.median(column) for column in zip(*times, strict=True)]
            rows.append(
                [
                    f"{size:,}",
                    *(f"{median * 1000:.1f} ms" for median in medians),
                    f"{statistics.median(ratios):.1f}x ({min(ratios):.1f} to {max(ratios):.1f})",
                ]
            )
    return table(["Characters", "oh-my-pi", "snapcompact", "Ratio (range)"], rows)


def start_up(transcript: str, scratch: Path) -> str:
    (scratch / "small.txt").write_text(transcript[:10_000], "utf-8")
    ours = [*COMMAND, scratch / "small.txt", "--out", scratch / "small"]
    baseline = [sys.executable, "-c", BASELINE]
    ratios = [seconds(run, ours) / seconds(run, baseline) for _ in range(ROUNDS)]
    return (
        f"On 10 kB, `snapcompact render` takes {statistics.median(ratios):.1f} times as long as "
        "importing NumPy, Pillow, FreeType\nand tiktoken and loading the vocabulary."
    )


def peak_memory(transcript: str, scratch: Path) -> str:
    # Rotating the alphabet keeps the copies from folding into one.
    letters = "abcdefghijklmnopqrstuvwxyz"
    copies = (
        transcript.translate(str.maketrans(letters, letters[shift:] + letters[:shift]))
        for shift in range(MEMORY_CHARS // len(transcript) + 1)
    )
    (scratch / "large.txt").write_text("".join(copies)[:MEMORY_CHARS], "utf-8")
    run([*COMMAND, scratch / "large.txt", "--out", scratch / "large"])
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    return f"On 20 MB, it peaks at {peak_mb:.0f} MB."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    asked = parser.parse_args()
    transcript = "\n".join(
        f"{passage.mark}\n{passage.text}"
        for name in corpus.LONG_CONVERSATIONS
        for passage in corpus.passages(name)
    )
    with tempfile.TemporaryDirectory() as scratch:
        # First, because the operating system reports only the largest child so far.
        memory = peak_memory(transcript, Path(scratch))
        start = start_up(transcript, Path(scratch))
        times = beside_peer(transcript, asked.peer.resolve(), Path(scratch))
    print(markdown := f"{times}\n{start} {memory}\n")
    if asked.write:
        record("render", markdown)


if __name__ == "__main__":
    main()
