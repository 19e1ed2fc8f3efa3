"""The same ops in PyTorch, and timers that follow oomlab's stopwatches."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

from common import Json, Point, give_up

Work = Callable[[], object]

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
FORMATS = {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}
BATCH_NORM_EPSILON = 1e-3


def versions() -> Json:
    return {
        "version": torch.__version__,
        "threads": torch.get_num_threads(),
        "libraries": [
            line.strip(" -")
            for line in torch.__config__.show().splitlines()
            if any(name in line for name in ("MKL-DNN v", "Math Kernel", "- CuDNN", "CUDA Runtime"))
        ],
    }


def random(point: Point, device: str, *shape: int) -> Any:
    tensor = torch.empty(shape, dtype=DTYPES[point.dtype], device=device).uniform_(-1, 1)
    return tensor.to(memory_format=FORMATS[point.layout]) if len(shape) == 4 else tensor


def convolution(point: Point, device: str) -> Work:
    x = random(point, device, *point.shape)
    w = random(point, device, point.outputs, point.shape[1], *point.kernel)
    geometry = (point.stride, point.padding, (1, 1), False, (0, 0), 1)
    if point.pass_name == "forward":
        return lambda: torch.convolution(x, w, None, *geometry)
    axes = zip(point.shape[2:], point.padding, point.kernel, point.stride, strict=True)
    plane = [(size + 2 * pad - kernel) // stride + 1 for size, pad, kernel, stride in axes]
    dy = random(point, device, point.shape[0], point.outputs, *plane)
    wanted = (point.pass_name == "backward_data", point.pass_name == "backward_filter", False)
    return lambda: torch.ops.aten.convolution_backward(dy, x, w, None, *geometry, wanted)


def batch_norm(point: Point, device: str) -> Work:
    x = random(point, device, *point.shape)
    scale, bias, mean, variance = (random(point, device, point.shape[1]).abs() for _ in range(4))
    training = point.pass_name != "inference"
    running = (None, None) if training else (mean, variance)

    def forward() -> Any:
        return torch.native_batch_norm(x, scale, bias, *running, training, 0.1, BATCH_NORM_EPSILON)

    if point.pass_name != "backward":
        return forward
    dy, *saved = forward()
    return lambda: torch.ops.aten.native_batch_norm_backward(
        dy, x, scale, None, None, *saved, True, BATCH_NORM_EPSILON, (True, True, True)
    )


def dense(point: Point, device: str) -> Work:
    batch, features = point.shape
    x = random(point, device, batch, features)
    w = random(point, device, features, point.outputs)
    y = random(point, device, batch, point.outputs)
    left, right, result = {
        "forward": (x, w, y),
        "backward_data": (y, w.T, x),
        "backward_filter": (x.T, y, w),
    }[point.pass_name]
    return lambda: torch.mm(left, right, out=result)


def transpose(point: Point, device: str) -> Work:
    x = random(point, device, *point.shape)
    y = torch.empty_like(x, memory_format=FORMATS["nhwc" if point.layout == "nchw" else "nchw"])
    return lambda: y.copy_(x)


def plain_copy(point: Point, device: str) -> Work:
    """Between tensors of one layout, PyTorch copies with cudaMemcpyAsync."""
    x = random(point, device, *point.shape)
    y = torch.empty_like(x)
    return lambda: y.copy_(x)


def work_of(point: Point, device: str) -> Work:
    ops = {"conv2d": convolution, "batch_norm": batch_norm, "dense": dense, "transpose": transpose}
    return ops[point.op](point, device)


def hot_ms(work: Work, seconds: float) -> float:
    """On the CPU: the median of up to 7 batches of runs back to back, as oomlab takes it."""

    def batch(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        return (time.perf_counter() - start) / repeats

    batch(2)
    budget, once = seconds / 4, batch(1)
    repeats = max(1, int(min(budget / 7, 0.01) / once))
    batches = min(7, max(1, int(budget / (once * repeats))))
    return 1000 * statistics.median(batch(repeats) for _ in range(batches))


class ColdTimer:
    """On a card: L2 flushed, and the work queued between events behind a kernel that spins."""

    def __init__(self, device: str) -> None:
        if not torch.cuda.is_available():
            give_up("PyTorch finds no card")
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = True
        l2_bytes = torch.cuda.get_device_properties(device).L2_cache_size
        self.flush = torch.empty(l2_bytes, dtype=torch.uint8, device=device)

    def sample_ms(self, work: Work) -> float:
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        for spin_cycles in (1 << 20, 1 << 23, 1 << 26, 1 << 29):
            self.flush.zero_()
            torch.cuda.synchronize()
            torch.cuda._sleep(spin_cycles)
            start.record()
            work()
            stop.record()
            queued_in_time = not start.query()
            stop.synchronize()
            if queued_in_time:
                return float(start.elapsed_time(stop))
        give_up("PyTorch's op waits for the card, so its launch latency cannot be kept out")

    def median_ms(self, work: Work, seconds: float) -> float:
        for _ in range(3):  # the first run is cudnn.benchmark's search
            work()
        samples: list[float] = []
        deadline = time.perf_counter() + seconds
        while len(samples) < 10 or time.perf_counter() < deadline:
            samples.append(self.sample_ms(work))
        return statistics.median(samples)
