#!/usr/bin/env python3
"""Compares the workspaces planned from a card's profile with the card's own, on DeepBench."""

import tempfile

from common import Bench, Json, new_parser, print_table

KEY = ("case", "pass", "layout", "dtype", "engine")


def workspaces(rows: list[Json]) -> dict[tuple[str, ...], int]:
    return {tuple(row[k] for k in KEY): row["workspace_bytes"] for row in rows if row["engine"]}


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--layout", default="nchw", metavar="LAYOUT[,LAYOUT]")
    parser.add_argument("--dtype", default="f32", metavar="TYPE[,TYPE]")
    options = parser.parse_args()
    bench = Bench("planned-workspace", options)
    listing = ("algos", "deepbench", f"--layout={options.layout}", f"--dtype={options.dtype}")
    with tempfile.TemporaryDirectory() as folder:
        profile = bench.capture_profile(folder)
        planned = workspaces(bench.rows(*listing, device=str(profile)))
    live = workspaces(bench.rows(*listing, "--no-run"))

    both = planned.keys() & live.keys()
    rows: list[Json] = [
        dict(zip(KEY, key, strict=True), planned_bytes=planned.get(key), live_bytes=live.get(key))
        for key in sorted(planned | live, key=lambda key: (key not in both, key))
        if planned.get(key) != live.get(key)
    ]
    print_table(rows[:15], *KEY, "planned_bytes", "live_bytes")
    figures = {
        "only_planned": len(planned) - len(both),
        "only_live": len(live) - len(both),
        "both": len(both),
        "unequal": sum(planned[key] != live[key] for key in both),
    }
    holds = figures["both"] > 0 and figures["unequal"] == 0
    bench.finish(rows, figures, "equal workspace for each engine that both list", holds)


if __name__ == "__main__":
    main()
