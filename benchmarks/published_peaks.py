#!/usr/bin/env python3
"""Compares plans with training runs that others published: xMem's peaks and timm's batches."""

import argparse
import csv
import os
import statistics
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import ROOT, Bench, Json, give_up, new_parser, print_table, toml_text

MIB = 1 << 20
RENAMED = {"xception": "legacy_xception"}  # since timm made its list
OPTIMIZERS = {"sgd_momentum": "momentum"}
# The RTX 4060 has no built-in profile. It is a 4090 with fewer SMs and less cache.
CARDS: dict[str, tuple[str, Json]] = {
    "NVIDIA GeForce RTX 3060": ("rtx3060", {}),
    "NVIDIA GeForce RTX 4060": ("rtx4090", {"sm_count": 24, "l2_cache": 24 * MIB}),
    "RTX 3090": ("rtx3090", {}),
}


def model_of(run: Json, folder: Path | None) -> str | None:
    name: str = run["network"]
    if (ROOT / f"configs/networks/{name}.toml").exists():
        return name
    name = RENAMED.get(name, name)
    stems = [f"timm_{name}", name] if run["dataset"] == "timm" else [name]
    endings = (f"-{run['input_h']}.onnx", ".onnx")
    files = [folder / (stem + end) for stem in stems for end in endings] if folder else []
    return next((str(file) for file in files if file.exists()), None)


def flags_of(run: Json) -> list[str]:
    return [
        run["model"],
        f"--input=3x{run['input_h']}x{run['input_w']}",
        f"--layout={run['layout'].lower()}",
        f"--optimizer={OPTIMIZERS.get(run['optimizer'], run['optimizer'])}",
        *(["--amp"] if run["precision"] == "amp" else []),
        *(["--cudnn-benchmark"] if run["cudnn_benchmark"] == "on" else []),
    ]


def profile_text(card: str, memory: int) -> str:
    like, changes = CARDS[card]
    profile = tomllib.loads((ROOT / f"configs/gpus/{like}.toml").read_text())
    profile.update(changes, name=card, memory=memory)
    return toml_text(profile)


def planned(bench: Bench, run: Json, device: str, command: str, *flags: str) -> list[Json]:
    rows = bench.rows(command, *flags_of(run), *flags, device=device)
    for row in rows:
        if row["status"] not in ("fits", "out_of_memory"):
            give_up(f"{run['network']}: {row['status']}: {row['reason']}")
    return rows


def compare_peak(bench: Bench, run: Json) -> Json:
    """The published peaks leave the context out, so the allocator gets the whole card."""
    total = int(dict(part.split("=") for part in run["note"].split("; "))["gpu_total"])
    flags = [f"--batch={run['batch']}"]
    if not bench.options.usual_reserve:
        flags.append(f"--limit={total}")
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder) / "card.toml"
        profile.write_text(profile_text(run["gpu"], total))
        (plan,) = planned(bench, run, str(profile), "sweep", *flags)
    ran, peak = run["outcome"] == "ok", int(run["value"])
    return {
        "network": run["network"],
        "card": run["gpu"].split()[-1],
        "batch": int(run["batch"]),
        "optimizer": run["optimizer"],
        "their_mib": peak // MIB if ran else "OOM",
        "our_mib": plan["reserved_bytes"] // MIB if plan["fits"] else "OOM",
        "error_percent": 100 * (plan["reserved_bytes"] / peak - 1)
        if ran and plan["fits"]
        else None,
        "verdict": "right" if ran == plan["fits"] else "WRONG",
    }


def compare_bracket(bench: Bench, run: Json) -> Json:
    ran = int(run["batch"])
    failed = int(run["implied_failing_batch"]) if run["implied_failing_batch"] else None
    device, _ = CARDS[run["gpu"]]
    largest = None
    if bench.options.quick:
        batches = f"{ran},{failed}" if failed else str(ran)
        fits = [row["fits"] for row in planned(bench, run, device, "sweep", f"--batch={batches}")]
        too_low, too_high = not fits[0], any(fits[1:])
    else:
        largest = planned(bench, run, device, "bisect")[0]["max_batch"]
        too_low, too_high = largest < ran, failed is not None and largest >= failed
    return {
        "network": run["network"],
        "layout": run["layout"].lower(),
        "ran": ran,
        "failed": failed,
        "max_batch": largest,
        "verdict": "TOO LOW" if too_low else "TOO HIGH" if too_high else "inside",
    }


def published_runs(options: argparse.Namespace) -> list[Json]:
    try:
        with (options.data / "data/peaks.csv").open(newline="") as file:
            runs = [run for run in csv.DictReader(file) if run["dataset"] in ("xmem", "timm")]
    except OSError as error:
        give_up(f"the published runs cannot be read: {error}")
    return [{**run, "model": model_of(run, options.models)} for run in runs]


def main() -> None:
    parser = new_parser(__doc__, device="cpu")
    data = os.environ.get("OOMLAB_TEST_DATA")
    parser.add_argument(
        "data",
        type=Path,
        nargs="?" if data else None,
        default=data,
        help="the folder that has data/peaks.csv (default: $OOMLAB_TEST_DATA)",
    )
    parser.add_argument("--models", type=Path, metavar="FOLDER", help="further NETWORK.onnx files")
    parser.add_argument("--quick", action="store_true", help="plan only each bracket's two ends")
    parser.add_argument("--usual-reserve", action="store_true", help="also on xMem's cards")
    options = parser.parse_args()
    bench = Bench("published-peaks", options)
    bench.context["device"] = {"basis": "planned"}
    runs = published_runs(options)
    if absent := sorted({run["network"] for run in runs if not run["model"]}):
        print("Left out, for want of a model:", *absent, sep="\n  ", end="\n\n")

    def built(dataset: str) -> list[Json]:
        return [run for run in runs if run["dataset"] == dataset and run["model"]]

    if not built("xmem") or not built("timm"):
        give_up("peaks.csv has no xmem run, or no timm run, of a network that can be built")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        peaks = list(pool.map(lambda run: compare_peak(bench, run), built("xmem")))
        print_table(peaks, *peaks[0])
        brackets = list(pool.map(lambda run: compare_bracket(bench, run), built("timm")))
        print_table(brackets, *brackets[0])

    errors = [abs(row["error_percent"]) for row in peaks if row["error_percent"] is not None]
    median, worst = (statistics.median(errors), max(errors)) if errors else (100.0, 100.0)
    right = sum(row["verdict"] == "right" for row in peaks)
    inside = sum(row["verdict"] == "inside" for row in brackets)
    figures = {
        "median %": median,
        "worst %": worst,
        "verdicts": f"{right}/{len(peaks)}",
        "brackets": f"{inside}/{len(brackets)}",
    }
    holds = median < 8 and worst <= 15 and right == len(peaks) and inside >= 0.85 * len(brackets)
    target = "median under 8%, worst 15%, all verdicts, 85% of brackets"
    bench.finish(peaks + brackets, figures, target, holds)


if __name__ == "__main__":
    main()
