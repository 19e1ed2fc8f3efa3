#!/usr/bin/env python3
"""Holds the loss and gradients of examples/branching.toml against PyTorch's, in both layouts."""

import json
import tempfile
from pathlib import Path
from typing import Any

from common import LAYOUTS, ROOT, Bench, Json, new_parser, print_table

TOLERANCE = 1e-4


def branching_loss(given: dict[str, Any]) -> Any:
    import torch
    from torch.nn import functional as f

    def weights(layer: str) -> tuple[Any, Any]:
        return given[f"{layer}/w"], given.get(f"{layer}/bias")

    x = f.conv2d(given["input/0"], *weights("stem"), padding=1)
    scale, bias = given["stem_norm/scale"], given["stem_norm/bias"]
    skip = f.batch_norm(x, None, None, scale, bias, training=True, eps=1e-3).relu()
    down = f.max_pool2d(skip, 3, 2, 1)
    wide = f.silu(f.conv2d(down, *weights("depthwise"), padding=1, groups=8))
    residual = wide * f.conv2d(f.adaptive_avg_pool2d(wide, 1), *weights("excite")).sigmoid() + down
    up = f.conv_transpose2d(residual, *weights("up"), stride=2)
    x = torch.cat([skip, up, f.interpolate(residual, scale_factor=2, mode="bilinear")], 1)
    x = f.hardswish(f.conv2d(f.pad(x, (0, 1, 0, 1)), *weights("mix"), groups=2))
    x = f.avg_pool2d(f.pad(x, (1, 1, 1, 1)), 2).permute(0, 2, 3, 1)
    x = f.layer_norm(x, (6,), given["norm/scale"], given["norm/bias"])
    x = given["gain/w"] * f.gelu(x @ given["mlp/w"] + given["mlp/bias"]).permute(0, 3, 1, 2)
    x = f.adaptive_avg_pool2d(x[:, 2:6], 3).flatten(1) @ given["classes/w"] + given["classes/bias"]
    return f.cross_entropy(x, given["classes_loss/labels"].long())


def compare(saved: Json, layout: str) -> list[Json]:
    import torch

    given = {
        tensor["name"]: torch.tensor(tensor["values"], dtype=torch.float64).view(tensor["shape"])
        for tensor in saved["tensors"]
    }
    trained = [name for name in given if f"{name}/gradient" in given]
    for name in trained:
        given[name].requires_grad_()
    loss = branching_loss(given)
    loss.backward()
    theirs = {"output/0": loss.detach()} | {f"{n}/gradient": given[n].grad for n in trained}
    return [
        {
            "layout": layout,
            "tensor": name,
            "pytorch_norm": float(value.norm()),
            "error": float((given[name] - value).norm() / value.norm()),
        }
        for name, value in theirs.items()
    ]


def main() -> None:
    options = new_parser(__doc__).parse_args()
    bench = Bench("gradients-versus-pytorch", options)
    rows: list[Json] = []
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "tensors.json"
        for layout in LAYOUTS:
            case = str(ROOT / "examples/branching.toml")
            flags = [f"--layout={layout}", f"--save-tensors={saved}", "--no-tf32", "--profile"]
            bench.rows("sweep", case, *flags)
            rows += compare(json.loads(saved.read_text()), layout)
    print_table(rows, "layout", "tensor", "pytorch_norm", "error")
    holds = all(row["error"] <= TOLERANCE for row in rows)
    figures: Json = {"tensors": len(rows), "worst_error": max(row["error"] for row in rows)}
    bench.finish(rows, figures, f"every relative error at most {TOLERANCE}", holds)


if __name__ == "__main__":
    main()
