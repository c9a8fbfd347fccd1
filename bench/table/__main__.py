"""Times every feature through every interface, cold and warm, with peak memory.

python -m bench.table --write
python -m bench.table --feature compact --interface library --kind plain cjk --size 1.5MB
"""

import argparse
import csv
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import astuple, fields, replace
from pathlib import Path

from bench import vendor
from bench.record import record
from bench.table.features import FEATURES, Feature, Job
from bench.table.inputs import INPUTS, TINY, Input
from bench.table.measure import Figures, RefusedError, make_archive, measure
from bench.table.report import Cell, markdown

CELLS_FILE = Path(__file__).parents[1] / "results" / "table.csv"
# A quick cell is run again, up to three times, until it has taken this long.
ENOUGH_SECONDS = 0.5


def is_in_default_run(feature: Feature, interface: str, given: Input) -> bool:
    """Other APIs and logs differ from these only in what the library's rows measure."""
    is_typical = feature.form in ("text", "anthropic")
    return given.kind in ("plain", TINY) or interface == "library" or is_typical


def chosen(given: Input, asked: argparse.Namespace) -> list[tuple[Feature, str]]:
    def allows(wanted: list[str] | None, name: str) -> bool:
        return not wanted or any(word == name or word in name.split() for word in wanted)

    return [
        (feature, interface)
        for feature in FEATURES
        for interface in feature.interfaces
        if allows(asked.kind, given.kind) and allows(asked.size, given.size)
        if allows(asked.feature, feature.name) and allows(asked.interface, interface)
        if asked.all or asked.kind or is_in_default_run(feature, interface, given)
    ]


def cells_of(given: Input, asked: argparse.Namespace, folder: Path) -> Iterator[Cell]:
    files, archive = {}, ""
    archives = {"SNAPCOMPACT_DATA_DIR": str(folder / "archives")}
    for feature, interface in chosen(given, asked):
        file = folder / feature.form
        if file not in files:
            file.write_bytes(data := given.encoded(feature.form))
            files[file] = len(data.decode())
        cell = Cell(feature.name, interface, given.kind, given.size, files[file])
        job, store = Job(feature.action, feature.form, given.kind, file), {}
        try:
            if "search" in feature.action:
                archive = archive or make_archive(job, archives)
                job, store = replace(job, archive=archive), archives
            cold, warm, peak = best_of_few(job, interface, store, cpu=asked.cpu)
        except RefusedError as error:
            yield replace(cell, refusal=str(error))
        else:
            times = {"cold_ms": round(cold * 1000, 1), "warm_ms": round(warm * 1000, 1)}
            yield replace(cell, **times, peak_mb=round(peak / 1e6, 1))


def best_of_few(job: Job, interface: str, store: dict[str, str], *, cpu: bool) -> Figures:
    runs, started = [], time.monotonic()
    while len(runs) < 3 and time.monotonic() < started + ENOUGH_SECONDS:
        with tempfile.TemporaryDirectory() as folder:
            environment = {"SNAPCOMPACT_DATA_DIR": folder} | store
            runs.append(measure(job, interface, environment, Path(folder), cpu=cpu))
    return Figures(*map(min, zip(*runs, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--feature", nargs="+", help="words of a name, such as compact or gemini")
    parser.add_argument("--interface", nargs="+", choices=["library", "cli", "http", "proxy"])
    parser.add_argument("--kind", nargs="+", choices=dict.fromkeys(i.kind for i in INPUTS))
    parser.add_argument("--size", nargs="+", choices=dict.fromkeys(i.size for i in INPUTS))
    parser.add_argument("--all", action="store_true", help="every kind of input in every row")
    use = parser.add_mutually_exclusive_group()
    use.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    use.add_argument("--write", action="store_true", help="update the docs and table.csv")
    asked = parser.parse_args()

    for name in [name for name in os.environ if name.startswith("SNAPCOMPACT_")]:
        del os.environ[name]
    cells, progress = [], csv.writer(sys.stderr, lineterminator="\n")
    header = [field.name for field in fields(Cell)]
    progress.writerow(header)
    with vendor.upstreams() as upstreams:
        os.environ.update({f"SNAPCOMPACT_{name.upper()}": url for name, url in upstreams.items()})
        for given in INPUTS:
            with tempfile.TemporaryDirectory() as folder:
                for cell in cells_of(given, asked, Path(folder)):
                    cells.append(cell)
                    progress.writerow(astuple(cell))
    print(markdown(cells))
    if asked.write:
        record("table", markdown(cells))
        with CELLS_FILE.open("w", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows([header, *map(astuple, cells)])


if __name__ == "__main__":
    main()
