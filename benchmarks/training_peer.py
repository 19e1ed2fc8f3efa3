"""The built-in networks trained by PyTorch on a card. Each run needs a process of its own."""

import pickle
import time
from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import nn

from common import Json

SIDE = 224
STEPS = 4
TIMED_STEPS = 10


def double_conv(channels: int, filters: int) -> Any:
    layers = []
    for inputs in (channels, filters):
        conv = nn.Conv2d(inputs, filters, 3, padding=1, bias=False)
        layers += [conv, nn.BatchNorm2d(filters), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


def unet() -> tuple[Any, Any]:
    """configs/networks/unet.toml: its modules, in the order of use, and its forward pass."""
    down = nn.ModuleList(map(double_conv, (3, 64, 128, 256), (64, 128, 256, 512)))
    up = nn.ModuleList(
        nn.ModuleList([nn.ConvTranspose2d(2 * width, width, 2, 2), double_conv(2 * width, width)])
        for width in (256, 128, 64)
    )
    classes = nn.Conv2d(64, 4, 1)

    def forward(x: Any) -> Any:
        skips = [down[0](x)]
        for level in down[1:]:
            skips.append(level(nn.functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for grow, merge in up:
            x = torch.cat([skips.pop(), grow(x)], 1)
            x = merge(x)
        return classes(x)

    return nn.ModuleList([down, up, classes]), forward


class Training:
    def __init__(self, network: str, batch: int, card: str) -> None:
        with torch.device(card):
            if network == "unet":
                model, self.forward = unet()
            else:
                model = self.forward = torchvision.models.get_model(network)
            self.x = torch.randn(batch, 3, SIDE, SIDE)
            self.labels = torch.randint(4, (batch, SIDE, SIDE) if network == "unet" else (batch,))
        self.optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)

    def take_steps(self, count: int) -> None:
        for _ in range(count):
            self.optimizer.zero_grad()
            loss = nn.functional.cross_entropy(self.forward(self.x), self.labels)
            loss.backward()
            self.optimizer.step()
        torch.cuda.synchronize()


def fits(network: str, batch: int, card: str, limit: int) -> bool:
    torch.cuda.set_device(card)
    _, total = torch.cuda.mem_get_info()
    # Segments are multiples of 2 MiB, so this slack only undoes the fraction's rounding.
    torch.cuda.set_per_process_memory_fraction((limit + (1 << 20)) / total)
    try:
        Training(network, batch, card).take_steps(STEPS)
    except RuntimeError as error:
        # The second is how PyTorch says that no engine's workspace fits.
        if "out of memory" in str(error) or "unable to find an engine" in str(error):
            return False
        raise
    return True


def measure(network: str, batch: int, card: str, snapshots: Path | None) -> Json:
    torch.cuda.set_device(card)
    if snapshots:
        torch.cuda.memory._record_memory_history(stacks="python", max_entries=100_000)
    training = Training(network, batch, card)
    training.take_steps(STEPS)
    figures = {
        "peak_bytes": torch.cuda.max_memory_allocated(),
        "reserved_bytes": torch.cuda.max_memory_reserved(),
        "version": f"{torch.__version__} with cuDNN {torch.backends.cudnn.version()}",
    }
    if snapshots:
        (snapshots / f"{network}.pickle").write_bytes(pickle.dumps(torch.cuda.memory._snapshot()))
        torch.cuda.memory._record_memory_history(None)
    start = time.perf_counter()
    training.take_steps(TIMED_STEPS)
    return {**figures, "samples_per_s": batch * TIMED_STEPS / (time.perf_counter() - start)}
