"""Times whole-request compaction against rendering the same text, and against its own next turn.

python -m bench.compact
"""

import gc
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial

import snapcompact
from bench.corpus import load
from snapcompact.compaction import Compactor, Options
from snapcompact.compaction.drafts import PLANS
from snapcompact.compaction.entries import COSTS
from snapcompact.compaction.script import write_script
from snapcompact.compaction.vault import RECORDS
from snapcompact.formats import adapter_for, dumps
from snapcompact.settings import Settings
from snapcompact.store import open_store

MODEL = "claude-fable-5"
RUNS = 5
NEXT_CALLS = 20
SOURCES = (
    "anthropic/derived-claude-code-go-clean.json",
    "anthropic/derived-pi-large-session.json",
    "claude-code/go-hooks-compacted.jsonl",
)


def conversation(size_bytes: int) -> list[dict]:
    """Real conversations end to end. Past their end they repeat, each message made distinct."""
    real = [message for name in SOURCES for message in load(name)["messages"]]
    messages, size = [], 0
    while size < size_bytes or messages[-1]["role"] != "user":
        lap, index = divmod(len(messages), len(real))
        messages.append(real[index] | {"lap": lap} if lap else real[index])
        size += len(dumps(messages[-1]))
    return messages


def tiny_turns(count: int) -> list[dict]:
    roles = ("user", "assistant")
    return [{"role": roles[n % 2], "content": f"Step {n} is done."} for n in range(count + 1)]


def last_calls(messages: list[dict]) -> list[list[dict]]:
    ends = [end for end, message in enumerate(messages, 1) if message["role"] == "user"]
    return [messages[:end] for end in ends[-NEXT_CALLS - 1 :]]


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cold_and_next(histories: list[list[dict]], options: Options) -> tuple[float, float, float]:
    """The first history's time, then the median and the mean of the later ones.

    Cold means an empty store and empty memos; fonts and vocabulary are loaded.
    """
    for memo in (COSTS, PLANS, RECORDS):
        memo.clear()
    with tempfile.TemporaryDirectory() as directory:
        settings = Settings(data_dir=directory, redis_url=None)
        store = open_store(settings)
        store.touch("page", ["opens the database"])
        compact = Compactor(store, settings).compact
        bodies = [{"model": MODEL, "messages": each} for each in histories]
        cold, *warm = (seconds(partial(compact, body, options)) for body in bodies)
        store.close()
    return cold, statistics.median(warm), statistics.mean(warm)


def main() -> None:
    inputs = {
        "1.5 MB": conversation(1_500_000),
        "15 MB": conversation(15_000_000),
        "2,000 tiny turns": tiny_turns(2000),
        "20,000 tiny turns": tiny_turns(20_000),
    }
    print("| Request | Budget | Render ms | Cold ms | Next ms | Cold / render | Next / cold |")
    print("|---|---|---|---|---|---|---|")
    for name, messages in inputs.items():
        histories = last_calls(messages)
        turns = enumerate(map(adapter_for("anthropic").read, histories[0]), 1)
        text = "\n".join(passage.text for passage in write_script(turns).passages)
        draw = partial(snapcompact.render, text, model=MODEL)
        draw()
        for budget in (None, 5000 if "tiny" in name else 150_000):
            options = Options(budget_tokens=budget)
            runs = [(seconds(draw), *cold_and_next(histories, options)) for _ in range(RUNS)]
            render, cold, warm, mean = map(statistics.median, zip(*runs, strict=True))
            print(
                f"| {name} | {budget or 'none'} | {render * 1000:.0f} | {cold * 1000:.0f} "
                f"| {warm * 1000:.0f} ({mean * 1000:.0f}) | {cold / render:.2f} "
                f"| {warm / cold:.2f} ({mean / cold:.2f}) |",
                flush=True,
            )


if __name__ == "__main__":
    main()
