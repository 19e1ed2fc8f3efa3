"""Makes seeded random requests of PyTorch's CUDA allocator, and saves its memory snapshot.

The allocator's options come from PYTORCH_ALLOC_CONF, so each setting needs a process of its own.
"""

import argparse
import contextlib
import random

import torch

MIB = 1 << 20
# Sizes at which the allocator's rules change.
EDGES = [512, MIB, 2 * MIB, 10 * MIB, 19 * MIB, 20 * MIB, 32 * MIB, 64 * MIB]


def random_size(dice: random.Random, largest: int) -> int:
    kind = dice.random()
    if kind < 0.15:
        return dice.choice(EDGES) + dice.choice([-511, -1, 0, 0, 1, 512])
    smallest = 1 if kind < 0.45 else MIB
    return int(smallest * (largest / smallest) ** dice.random())


def churn(dice: random.Random, events: int, limit: int) -> None:
    streams = [torch.cuda.current_stream(), torch.cuda.Stream()]
    live: list[torch.Tensor] = []
    for event in range(events):
        # Use rises and falls, so that the limit is met with a cache in many states.
        grows = event // 250 % 3 != 2
        if dice.random() < 0.003:
            torch.cuda.empty_cache()
        elif live and dice.random() < (0.42 if grows else 0.65):
            live.pop(dice.randrange(len(live)))
        else:
            stream = streams[dice.random() < 0.2]
            with torch.cuda.stream(stream), contextlib.suppress(torch.OutOfMemoryError):
                size = random_size(dice, limit // 6)
                live.append(torch.empty(size, dtype=torch.uint8, device="cuda"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("snapshot")
    parser.add_argument("--card", type=int, default=0)
    parser.add_argument("--limit", type=int, required=True, help="in bytes")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--events", type=int, default=6000)
    options = parser.parse_args()

    torch.cuda.set_device(options.card)
    total = torch.cuda.mem_get_info()[1]
    if options.limit < total:
        # Half a byte more, since PyTorch truncates the product.
        torch.cuda.set_per_process_memory_fraction((options.limit + 0.5) / total)
    torch.cuda.memory._record_memory_history(stacks="python")
    churn(random.Random(options.seed), options.events, options.limit)
    torch.cuda.memory._dump_snapshot(options.snapshot)


if __name__ == "__main__":
    main()
