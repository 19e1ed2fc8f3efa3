#!/usr/bin/env python3
"""Counts the trials that find a PyTorch script's largest batch under a host memory cap."""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ROOT, give_up, toml_text

SEARCHES = ("doubling", "oomlab", "oomlab-model")
TOKENS, WIDTH, DEPTH, CLASSES = 2048, 32, 6, 10

SCRIPT = f"""
import sys, torch
from torch import nn
torch.set_num_threads(1)
batch = int(sys.argv[1])
layers = [m for _ in range({DEPTH}) for m in (nn.Linear({WIDTH}, {WIDTH}), nn.ReLU())]
model = nn.Sequential(*layers, nn.Flatten(), nn.Linear({TOKENS * WIDTH}, {CLASSES}))
x, labels = torch.rand(batch, {TOKENS}, {WIDTH}), torch.randint({CLASSES}, (batch,))
for step in range(2):
    model.zero_grad()
    nn.functional.cross_entropy(model(x), labels).backward()
    for weight in model.parameters():
        weight.data.sub_(weight.grad, alpha=0.01)
"""

MODEL = {
    "schema": 1,
    "optimizer": "sgd",
    "batch": 1,
    "input": {"channels": TOKENS, "width": WIDTH},
    "layer": [
        *[{"op": "linear", "units": WIDTH, "bias": True}, {"op": "relu"}] * DEPTH,
        {"op": "dense", "units": CLASSES, "bias": True},
    ],
}


def double_then_bisect(command: str) -> tuple[int, list[int]]:
    tried: list[int] = []
    low, high = 0, 0
    while high != low + 1:
        batch = (low + high) // 2 if high else max(1, 2 * low)
        tried.append(batch)
        line = command.replace("{batch}", str(batch))
        done = subprocess.run(["sh", "-c", line], capture_output=True, text=True, check=False)
        if done.returncode == 0:
            low = batch
        elif "allocate" in done.stderr:
            high = batch
        else:
            give_up(done.stderr)
    return low, tried


def ask(oomlab: str, command: str, *flags: str) -> tuple[int, list[int]]:
    arguments = [oomlab, "bisect", "--command", command, "--format", "json", *flags]
    row = json.loads(subprocess.check_output(arguments))["rows"][0]
    return row["max_batch"], [trial["value"] for trial in row["trials"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--oomlab", default=str(ROOT / "build" / "oomlab"))
    parser.add_argument("--cap-mib", type=int, default=1280, help="for `ulimit -d`")
    parser.add_argument("--default-malloc", action="store_true", help="some small batches fail")
    parser.add_argument("--search", nargs="+", choices=SEARCHES, default=SEARCHES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        script, model = Path(folder, "train.py"), Path(folder, "model.toml")
        script.write_text(SCRIPT)
        model.write_text(toml_text(MODEL))
        # Left to itself, glibc keeps blocks under 32 MiB in a heap that fragments.
        malloc = "" if options.default_malloc else "MALLOC_MMAP_THRESHOLD_=131072"
        command = (
            f"ulimit -d {options.cap_mib * 1024}; OMP_NUM_THREADS=1 {malloc} "
            f"{shlex.join([sys.executable, str(script)])} {{batch}}"
        )
        for search in options.search:
            if search == "doubling":
                largest, tried = double_then_bisect(command)
            else:
                flags = ["--model", str(model)] if search == "oomlab-model" else []
                largest, tried = ask(options.oomlab, command, "--logs", folder, *flags)
            print(f"{search}: largest batch {largest} in {len(tried)} trials: {tried}", flush=True)


if __name__ == "__main__":
    main()
