"""Writes memory snapshots of made-up programs in PyTorch's format, without PyTorch."""

import argparse
import contextlib
import functools
import pickle
import random
from collections import deque
from pathlib import Path
from typing import Any

MIB = 1 << 20
TORCH = "/venv/lib/python3.12/site-packages/torch/"
Record = dict[str, Any]
Stack = list[Record]


@functools.cache
def frame(filename: str, line: int, name: str) -> Record:
    return {"name": name, "filename": filename, "line": line}


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


class Card:
    """The caching allocator with its default options."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.limit: int = options.limit * MIB
        self.has_frames = not options.no_frames
        self.native = [frame("??", 0, f"at::native::call{n}()") for n in range(options.native)]
        self.segments: list[Record] = []
        self.trace: deque[Record] = deque(maxlen=options.keep)
        self.top = 0x7F00_0000_0000

    def frames(self, stack: Stack) -> Stack:
        return self.native + stack if self.has_frames else []

    def note(self, action: str, stack: Stack, stream: int, **figures: int) -> None:
        entry = {"action": action, **figures, "stream": stream, "time_us": 1_760_000_000_000_000}
        self.trace.append({**entry, "frames": self.frames(stack)})

    def room(self) -> int:
        return self.limit - sum(int(segment["total_size"]) for segment in self.segments)

    def release(self, stack: Stack) -> None:
        for held in list(self.segments):
            if all(block["state"] == "inactive" for block in held["blocks"]):
                self.segments.remove(held)
                address, size = held["address"], held["total_size"]
                self.note("segment_free", stack, held["stream"], addr=address, size=size)

    def grow(self, rounded: int, stack: Stack, stream: int) -> tuple[Record, Record]:
        size = 20 * MIB if MIB < rounded < 10 * MIB else round_up(rounded, 2 * MIB)
        if size > self.room():
            self.release(stack)
        if size > self.room():
            self.note("oom", stack, stream, device_free=self.room(), size=rounded)
            raise MemoryError
        self.top += size
        block = {"address": self.top - size, "size": size, "state": "inactive"}
        segment = {"device": 0, "address": block["address"], "total_size": size, "stream": stream}
        segment.update(segment_type="small" if rounded <= MIB else "large", blocks=[block])
        self.segments.append({**segment, "segment_pool_id": (0, 0), "is_expandable": False})
        self.note("segment_alloc", stack, stream, addr=self.top - size, size=size)
        return self.segments[-1], block

    def alloc(self, size: int, stack: Stack, stream: int = 0) -> tuple[Record, Record]:
        rounded = round_up(size, 512)
        fits = [
            (segment, block)
            for segment in self.segments
            if segment["stream"] == stream and (segment["segment_type"] == "small") == (size <= MIB)
            for block in segment["blocks"]
            if block["state"] == "inactive" and block["size"] >= rounded
        ]
        fits.sort(key=lambda fit: (fit[1]["size"], fit[1]["address"]))
        segment, block = fits[0] if fits else self.grow(rounded, stack, stream)
        if (left := block["size"] - rounded) > (0 if size <= MIB else MIB):
            rest = {"address": block["address"] + rounded, "size": left, "state": "inactive"}
            segment["blocks"].insert(segment["blocks"].index(block) + 1, rest)
            block["size"] = rounded
        block.update(state="active_allocated", requested_size=size, frames=self.frames(stack))
        self.note("alloc", stack, stream, addr=block["address"], size=size)
        return segment, block

    def free(self, tensor: tuple[Record, Record]) -> None:
        segment, block = tensor
        address, size = block["address"], block["requested_size"]
        for action in ("free_requested", "free_completed"):
            self.note(action, [], segment["stream"], addr=address, size=size)
        block.update(state="inactive", frames=[])
        merged: list[Record] = []
        for one in segment["blocks"]:
            if merged and merged[-1]["state"] == one["state"] == "inactive":
                merged[-1]["size"] += one["size"]
            else:
                merged.append(one)
        segment["blocks"] = merged


def main_at(line: int) -> Stack:
    return [frame("train.py", line, "main")]


def loop(card: Card, options: argparse.Namespace) -> None:
    """Training with Adam, on inputs of varying size."""
    dice = random.Random(1)
    layers = range(options.layers)
    forward = [frame(TORCH + "nn/modules/linear.py", 125, "forward")]
    forward += [frame("model.py", 31, "forward"), *main_at(42)]
    for _ in layers:
        card.alloc(16 * MIB, main_at(20))
    for step in range(options.steps):
        batch = card.alloc(dice.randrange(1000, 9000), main_at(40))
        saved = [card.alloc(64 * MIB, forward) for _ in layers]
        if options.leak:
            card.alloc(options.leak, main_at(44))
        gradients = []
        while saved:
            gradients.append(card.alloc(16 * MIB, []))
            card.free(saved.pop())
        for _ in range(2 * options.layers if step == 0 else 0):
            card.alloc(16 * MIB, [frame(TORCH + "optim/adam.py", 180, "_init_group"), *main_at(46)])
        for tensor in [*gradients, batch]:
            card.free(tensor)


def gather(card: Card, options: argparse.Namespace) -> None:
    """Results pile up, and are then let go."""
    results = []
    for _ in range(options.steps):
        card.free(card.alloc(64 * MIB, main_at(10)))
        results.append(card.alloc(16 * MIB, main_at(11)))
    for result in results:
        card.free(result)


def fragmented(card: Card, _: argparse.Namespace) -> None:
    """2 MiB keep 600 from being used for 700."""
    card.free(card.alloc(600 * MIB, main_at(10)))
    card.alloc(2 * MIB, main_at(11))
    card.alloc(700 * MIB, main_at(12))


def retry(card: Card, _: argparse.Namespace) -> None:
    """The allocator releases a segment, and then the program does."""
    card.free(card.alloc(600 * MIB, main_at(10)))
    card.free(card.alloc(700 * MIB, main_at(11)))
    card.release([frame(TORCH + "cuda/memory.py", 222, "empty_cache"), *main_at(12)])
    card.alloc(500 * MIB, main_at(13))


def churn(card: Card, options: argparse.Namespace) -> None:
    """Random requests on two streams, with failures caught."""
    dice = random.Random(2)
    live: list[tuple[Record, Record]] = []
    for _ in range(options.steps):
        if dice.random() < 0.01:
            card.release([frame(TORCH + "cuda/memory.py", 222, "empty_cache"), *main_at(8)])
        elif live and dice.random() < 0.47:
            card.free(live.pop(dice.randrange(len(live))))
        else:
            with contextlib.suppress(MemoryError):
                size = int(2 ** dice.uniform(8, 28))
                live.append(card.alloc(size, main_at(9), dice.choice([0, 0, 0x5500_0000_1000])))


def main() -> None:
    programs = {program.__name__: program for program in (loop, gather, fragmented, retry, churn)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=programs)
    parser.add_argument("output", type=Path)
    parser.add_argument("--protocol", type=int, default=4)
    parser.add_argument("--limit", type=int, default=1024, help="the card's MiB")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--leak", type=int, default=0, help="bytes kept in each step")
    parser.add_argument("--keep", type=int, help="the size of the ring buffer")
    parser.add_argument("--native", type=int, default=1, help="C++ frames in each stack")
    parser.add_argument("--no-frames", action="store_true")
    options = parser.parse_args()
    card = Card(options)
    with contextlib.suppress(MemoryError):
        programs[options.program](card, options)
    with options.output.open("wb") as file:
        snapshot = {"segments": card.segments, "device_traces": [list(card.trace)]}
        pickle.dump(snapshot, file, options.protocol)


if __name__ == "__main__":
    main()
