#!/usr/bin/env python3
"""Times our fastest engine and PyTorch with cudnn.benchmark on DeepBench's convolutions, cold."""

import tomllib
from statistics import geometric_mean

from common import LAYOUTS, PRODUCT_PASSES, ROOT, Bench, Json, Point, new_parser, print_table

SECONDS = 0.1


def pair(value: int | list[int]) -> tuple[int, ...]:
    return (value, value) if isinstance(value, int) else tuple(value)


def point_of(case: Json, row: Json) -> Point:
    (layer,) = case["layer"]
    return Point(
        "conv2d",
        (case["batch"], *(case["input"][axis] for axis in ("channels", "height", "width"))),
        row["pass"],
        row["layout"],
        row["dtype"],
        layer["filters"],
        pair(layer["kernel"]),
        pair(layer.get("stride", 1)),
        pair(layer.get("padding", 0)),
    )


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--pass", dest="passes", choices=PRODUCT_PASSES, action="append")
    parser.add_argument("--layout", choices=LAYOUTS, default="nchw")
    parser.add_argument("--dtype", choices=("f32", "f16", "bf16"), default="f32")
    parser.add_argument("--case", metavar="NAME[,NAME]", help="default: all")
    options = parser.parse_args()
    import peer  # here, so that --help needs no PyTorch

    suite = ROOT / "configs/suites/deepbench.toml"
    cases = {case["name"]: case for case in tomllib.loads(suite.read_text())["case"]}
    bench = Bench("deepbench-versus-pytorch", options)
    # Our half comes first: once PyTorch holds the card, oomlab finds it busy.
    ours = bench.rows(
        "sweep",
        str(suite),
        "--engine=fastest",
        f"--max-time={SECONDS}",
        f"--pass={','.join(options.passes or PRODUCT_PASSES)}",
        f"--layout={options.layout}",
        f"--dtype={options.dtype}",
        *([f"--case={options.case}"] if options.case else []),
    )
    timer = peer.ColdTimer(options.device)
    bench.context["pytorch"] = peer.versions()
    rows: list[Json] = []
    for our in ours:
        point = point_of(cases[our["case"]], our)
        row = {"case": our["case"], "point": str(point), "reason": our["reason"]}
        if our["status"] == "fits":
            (launch,) = our["launches"]
            theirs = timer.median_ms(peer.work_of(point, options.device), SECONDS)
            row.update(engine=launch["engine"], our_ms=launch["time_ms"], pytorch_ms=theirs)
            row["ratio"] = launch["time_ms"] / theirs
        rows.append(row)

    slowest = sorted(rows, key=lambda row: -row.get("ratio", float("inf")))[:15]
    print_table(slowest, "case", "point", "engine", "our_ms", "pytorch_ms", "ratio", "reason")
    ratios = [row["ratio"] for row in rows if "ratio" in row]
    figures: Json = {
        "points": len(rows),
        "failed": len(rows) - len(ratios),
        "worst": max(ratios, default=None),
        "geometric_mean": geometric_mean(ratios) if ratios else None,
    }
    holds = not figures["failed"] and figures["geometric_mean"] <= 1 and figures["worst"] <= 1.05
    target = "geometric mean of our time over PyTorch's at most 1.0, and none above 1.05"
    bench.finish(rows, figures, target, holds)


if __name__ == "__main__":
    main()
