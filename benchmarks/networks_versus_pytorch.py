#!/usr/bin/env python3
"""Compares five networks' peaks and largest batches: planned, measured, and in PyTorch."""

import multiprocessing
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import Bench, Json, new_parser, print_table

BATCHES = {"resnet18": 64, "resnet50": 32, "vgg16": 32, "mobilenet_v2": 32, "unet": 16}
MIB = 1 << 20
JUDGED = ("peak_bytes", "reserved_bytes", "max_batch")
OURS = ("planned", "measured")
RUN_SECONDS = 45
TOLERANCE_PERCENT = 2

FORKS = multiprocessing.get_context("forkserver")


def call_peer(function: str, *arguments: object) -> Any:
    import training_peer

    return getattr(training_peer, function)(*arguments)


def in_pytorch(function: str, *arguments: object) -> Any:
    """In a new process, so that no run inherits another's cache, workspaces or choice of engine."""
    with FORKS.Pool(1) as process:
        return process.apply_async(call_peer, (function, *arguments)).get(RUN_SECONDS)


def edge_near(guess: int, fits: Callable[[int], bool]) -> int:
    """A batch that fits while the next does not: gallops away from the guess, then halves."""
    passes, fails, step = guess, guess + 1, 1
    while passes > 0 and not fits(passes):
        passes, fails, step = max(0, passes - step), passes, 2 * step
    while passes >= guess and fits(fails):
        passes, fails, step = fails, fails + step, 2 * step
    while fails - passes > 1:
        middle = (passes + fails) // 2
        passes, fails = (middle, fails) if fits(middle) else (passes, middle)
    return passes


class Comparison:
    """One network's figures, by side. A part that fails is noted, and the others go on."""

    def __init__(self, bench: Bench, network: str, profile: Path) -> None:
        self.bench, self.network, self.batch = bench, network, BATCHES[network]
        self.limit: int = bench.options.limit_mib * MIB
        self.devices = {"planned": str(profile), "measured": None}
        self.sides: dict[str, Json] = {side: {} for side in (*OURS, "pytorch")}
        self.failures: list[str] = []

    def attempt(self, side: str, part: Callable[["Comparison", str], Json]) -> None:
        what, start = f"{self.network}, {side} {part.__name__}", time.monotonic()
        try:
            outcome: object = part(self, side)
        except (Exception, SystemExit) as error:
            outcome = repr(error)[:500]
            self.failures.append(f"{what}: {outcome}")
        if isinstance(outcome, dict):
            self.sides[side].update(outcome)
        # A stage that is stopped leaves only its log.
        print(f"{what}, {time.monotonic() - start:.0f} s: {outcome}", file=sys.stderr, flush=True)

    def ask(self, side: str, keys: tuple[str, ...], command: str, *flags: str) -> Json:
        arguments = (command, self.network, f"--timeout={RUN_SECONDS}", *flags)
        (row,) = self.bench.rows(*arguments, device=self.devices[side])
        if row["status"] != "fits":
            raise RuntimeError(f"{row['status']}: {row['reason']}")
        return {key: row[key] for key in keys}

    def peaks(self, side: str) -> Json:
        if side in OURS:
            keys = ("peak_bytes", "reserved_bytes", "tensor_bytes", "workspace_bytes")
            return self.ask(side, keys, "sweep", f"--batch={self.batch}", "--profile")
        options = self.bench.options
        return dict(
            in_pytorch("measure", self.network, self.batch, options.device, options.snapshots)
        )

    def largest_batch(self, side: str) -> Json:
        if side in OURS:
            return self.ask(side, ("max_batch",), "bisect", f"--limit={self.limit}")
        guess = self.sides["planned"].get("max_batch", self.batch)
        tried: dict[int, bool] = {}

        def fits(batch: int) -> bool:
            card = self.bench.options.device
            tried[batch] = in_pytorch("fits", self.network, batch, card, self.limit)
            return tried[batch]

        return {"max_batch": edge_near(guess, fits), "tried": tried}

    def speed(self, side: str) -> Json:
        flags = (f"--batch={self.batch}", "--max-time=0.5")
        return self.ask(side, ("samples_per_s",), "sweep", *flags)

    def rows(self) -> list[Json]:
        rows = []
        for figure in (*JUDGED, "samples_per_s"):
            row: Json = {"network": self.network, "figure": figure}
            row.update({side: figures.get(figure) for side, figures in self.sides.items()})
            for side in OURS:
                known = row[side] is not None and row["pytorch"]
                row[f"{side}_%"] = 100 * (row[side] / row["pytorch"] - 1) if known else None
            rows.append(row)
        return rows


def shown(row: Json) -> Json:
    unit = MIB if row["figure"].endswith("_bytes") else 1
    sizes = {side: round(row[side] / unit) for side in (*OURS, "pytorch") if row[side] is not None}
    return {**row, **sizes, "figure": row["figure"].replace("_bytes", "_mib")}


def compare(bench: Bench, profile: Path) -> list[Comparison]:
    networks = [Comparison(bench, network, profile) for network in bench.options.networks]
    card = tomllib.loads(profile.read_text())
    at_once = max(1, card["memory"] // (networks[0].limit + 2 * card["reserve"] + 2048 * MIB))

    def for_all(side: str, part: Callable[[Comparison, str], Json], workers: int = 1) -> None:
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(lambda each: each.attempt(side, part), networks))

    for_all("planned", Comparison.peaks, len(networks))
    for_all("planned", Comparison.largest_batch, len(networks))
    for_all("measured", Comparison.peaks)
    # Once the card has been found idle, whoever computes on it is one of our own runs.
    bench.options.force |= any(each.sides["measured"] for each in networks)
    for_all("pytorch", Comparison.peaks)
    for_all("pytorch", Comparison.largest_batch, at_once)
    for_all("measured", Comparison.largest_batch, at_once)
    if not bench.options.no_speed:
        for_all("measured", Comparison.speed)
    return networks


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--networks", nargs="+", choices=list(BATCHES), default=list(BATCHES))
    parser.add_argument("--limit-mib", type=int, default=8192, metavar="N", help="default 8192")
    parser.add_argument("--snapshots", type=Path, metavar="FOLDER", help="keep PyTorch's here")
    parser.add_argument("--no-speed", action="store_true", help="do not time oomlab's step")
    options = parser.parse_args()
    if options.snapshots:
        options.snapshots.mkdir(parents=True, exist_ok=True)
    bench = Bench("networks-versus-pytorch", options)
    bench.context["device"] = {}
    FORKS.set_forkserver_preload(["torch", "torchvision", "torch._dynamo"])
    with tempfile.TemporaryDirectory() as folder:
        profile = bench.capture_profile(folder)
        networks = compare(bench, profile)

    rows = [row for each in networks for row in each.rows()]
    print_table([shown(row) for row in rows], *rows[0])
    failures = [failure for each in networks for failure in each.failures]
    bench.context.update(
        limit_bytes=networks[0].limit,
        networks={each.network: {"batch": each.batch, **each.sides} for each in networks},
        failures=failures,
    )
    errors = {side: [row[f"{side}_%"] for row in rows if row["figure"] in JUDGED] for side in OURS}
    worst = {
        f"worst {side} %": max((abs(error) for error in errors[side] if error), default=0.0)
        for side in OURS
    }
    missing = sum(errors[side].count(None) for side in OURS)
    holds = missing == 0 and max(worst.values()) <= TOLERANCE_PERCENT
    figures = {**worst, "missing": missing, "failed parts": len(failures)}
    bench.finish(rows, figures, "peaks and largest batches within 2% of PyTorch's", holds)


if __name__ == "__main__":
    main()
