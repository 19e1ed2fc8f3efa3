#!/usr/bin/env python3
"""Times our layout transposes against a plain copy, PyTorch and cudnnTransformTensor, cold."""

from common import LAYOUTS, Bench, Json, Point, give_up, new_parser, print_table

SECONDS = 0.2
CUDNN = "cudnnTransformTensor"

# Each is at least 64 MiB in f16.
SHAPES = (
    (256, 3, 224, 224),
    (128, 3, 299, 299),
    (64, 64, 112, 112),
    (128, 256, 56, 56),
    (512, 2048, 7, 7),
    (63, 255, 47, 47),
)
POINTS = tuple(
    Point("transpose", shape, layout=layout, dtype=dtype)
    for shape in SHAPES
    for dtype in ("f32", "f16")
    for layout in LAYOUTS
)


def our_side(rows: list[Json]) -> Json:
    point = rows[0]["case"]
    for row in rows:
        if row["status"] != "fits" and (row["engine"], row["status"]) != (CUDNN, "unsupported"):
            give_up(f"{point}, {row['engine']}: {row['status']}: {row['reason']}")
    times = {row["engine"]: row["time_ms"] for row in rows if row["status"] == "fits"}
    cudnn_ms = times.pop(CUDNN, None)
    default = next(row["engine"] for row in rows if row["rank"] == 1)
    best = min(times, key=times.__getitem__)
    return {
        "point": point,
        "engine": default,
        "our_ms": times[default],
        "best": best,
        "best_ms": times[best],
        "variants_ms": times,
        "cudnn_ms": cudnn_ms,
    }


def main() -> None:
    options = new_parser(__doc__).parse_args()
    import peer  # here, so that --help needs no PyTorch

    bench = Bench("transposes", options)
    # Our half comes first: once PyTorch holds the card, oomlab finds it busy.
    rows = [our_side(engines) for engines in bench.rows_by_point("algos", POINTS, SECONDS)]
    timer = peer.ColdTimer(options.device)
    bench.context["pytorch"] = peer.versions()
    for point, row in zip(POINTS, rows, strict=True):
        row["copy_ms"] = timer.median_ms(peer.plain_copy(point, options.device), SECONDS)
        row["pytorch_ms"] = timer.median_ms(peer.work_of(point, options.device), SECONDS)
        row["of_copy"] = row["copy_ms"] / row["our_ms"]
        row["over_pytorch"] = row["our_ms"] / row["pytorch_ms"]
        row["over_cudnn"] = row["our_ms"] / row["cudnn_ms"] if row["cudnn_ms"] else None

    print_table(rows, "point", "engine", "our_ms", "best", "best_ms")
    print_table(rows, "point", "of_copy", "over_pytorch", "over_cudnn")
    over_cudnn = [row["over_cudnn"] for row in rows if row["over_cudnn"]]
    figures: Json = {
        "without_cudnn": len(rows) - len(over_cudnn),
        "worst_over_cudnn": max(over_cudnn, default=None),
        "worst_over_pytorch": max(row["over_pytorch"] for row in rows),
        "least_of_copy": min(row["of_copy"] for row in rows),
    }
    holds = (
        not figures["without_cudnn"]
        and max(figures["worst_over_cudnn"], figures["worst_over_pytorch"]) < 1
        and figures["least_of_copy"] >= 0.9
    )
    bench.finish(rows, figures, f"90% of a copy's speed, and ahead of PyTorch and {CUDNN}", holds)


if __name__ == "__main__":
    main()
