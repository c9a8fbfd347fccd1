"""python -m bench.probes {carriers,lens} --data SQUAD.json [--model NAME] [--out DIR]"""

import argparse
import json
from functools import partial
from itertools import islice
from pathlib import Path

import torch
import transformers
from rich.progress import Progress

from bench.probes import carriers, lens, plots
from bench.probes.reader import Reader
from snapcompact.errors import SnapcompactError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.probes")
    parser.add_argument("probe", choices=["carriers", "lens"])
    parser.add_argument("--data", type=Path, required=True, help="a file in SQuAD's format")
    parser.add_argument("--model", default="Qwen/Qwen2.5-VL-7B-Instruct")
    parser.add_argument("--count", type=int, default=4, help="chunks or words; at least 2")
    parser.add_argument("--styles", default="8x13", help="of the carriers probe; comma-separated")
    parser.add_argument("--out", type=Path, default=Path("probe-results"))
    args = parser.parse_args()
    if args.count < 2:
        parser.error("--count must be at least 2")

    try:
        articles = json.loads(args.data.read_bytes())["data"]
        reader = Reader.load(args.model)
    except (OSError, ValueError, KeyError, SnapcompactError) as error:
        parser.error(f"cannot load the data or the model: {error}")
    with Progress() as progress:
        advance = partial(progress.advance, progress.add_task(args.probe, total=args.count))
        if args.probe == "carriers":
            chunks = list(islice(carriers.chunks(articles), args.count + 1))
            results = carriers.run(reader, chunks, args.styles.split(","), advance)
        else:
            results = lens.run(reader, list(islice(lens.targets(articles), args.count)), advance)

    setup = {
        "model": args.model,
        "data": args.data.name,
        "device": reader.model.device.type,
        "torch": torch.__version__,
        "transformers": transformers.__version__,
    }
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / f"{args.probe}.json").write_text(json.dumps(setup | results) + "\n")
    getattr(plots, args.probe)(results, args.model, args.out / f"{args.probe}.png")
    print(f"Wrote {args.probe}.json and {args.probe}.png to {args.out}")


if __name__ == "__main__":
    main()
