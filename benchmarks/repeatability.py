#!/usr/bin/env python3
"""Measures each of a few points twice, in separate processes, and compares the cold medians."""

from common import PRODUCT_PASSES, Bench, Json, Point, new_parser, print_table

SECONDS = 1

POINTS = (
    *(
        Point("conv2d", (32, 64, 56, 56), name, layout, dtype, 64, (3, 3), (1, 1), (1, 1))
        for layout, dtype in (("nchw", "f32"), ("nhwc", "f16"))
        for name in PRODUCT_PASSES
    ),
    Point("batch_norm", (32, 256, 56, 56)),
    Point("batch_norm", (32, 256, 56, 56), "backward"),
    Point("dense", (512, 4096), outputs=4096),
    Point("transpose", (32, 64, 112, 112)),
)


def main() -> None:
    bench = Bench("repeatability", new_parser(__doc__).parse_args())
    rounds = [bench.timed(POINTS, SECONDS) for _ in range(2)]
    rows: list[Json] = []
    for point, first, second in zip(POINTS, *rounds, strict=True):
        times = first["time_ms"], second["time_ms"]
        rows.append(
            {
                "point": str(point),
                "engine": first["engine"],
                "first_ms": times[0],
                "second_ms": times[1],
                "ratio": max(times) / min(times),
            }
        )
    print_table(rows, "point", "engine", "first_ms", "second_ms", "ratio")
    worst = max(row["ratio"] for row in rows)
    bench.finish(rows, {"worst": worst}, "the same point measured twice within 1%", worst <= 1.01)


if __name__ == "__main__":
    main()
