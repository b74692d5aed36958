"""A ResNet in PyTorch with mixed precision, on a batch that stays on the device or from its
DataLoader. The GPU kit runs it."""

import argparse
import contextlib
import itertools
import json
import time
from collections.abc import Generator, Iterable, Iterator

import torch
import torchvision
from torch.utils.data import DataLoader, RandomSampler

from peers import measure
from peers.pytorch_training import count_classes, fused_sgd
from peers.torchvision_images import SCALE, SHIFT, Photos
from tfrecord import LabelledImages

Batch = tuple[torch.Tensor, torch.Tensor]


def host_batches(photos: Photos, batch_size: int, workers: int, pinned: bool) -> Iterable[Batch]:
    # One permutation after another. The workers would idle at each end of so short an epoch.
    sampler = RandomSampler(photos, num_samples=len(photos) * 10**6)
    loader: Iterable[Batch] = DataLoader(
        photos, batch_size, sampler=sampler, num_workers=workers, pin_memory=pinned
    )
    return loader


def prefetched(
    batches: Iterable[Batch], device: str, dtype: torch.dtype
) -> Generator[Batch, None, None]:
    """Sends each batch as bytes and normalises it there, on a side stream and one step ahead."""
    backend = torch.get_device_module(device)
    shift, scale = SHIFT.to(device), SCALE.to(device)
    side = backend.Stream()
    side.wait_stream(backend.current_stream())
    ready: Batch | None = None
    for pixels, labels in batches:
        with backend.stream(side):
            pixels = pixels.to(device, non_blocking=True).permute(0, 3, 1, 2)
            images = pixels.float().sub_(shift).mul_(scale).to(dtype)
            sent = images, labels.to(device, non_blocking=True)
        if ready is not None:
            yield ready
        backend.current_stream().wait_stream(side)
        for tensor in sent:
            if tensor.is_cuda:
                tensor.record_stream(backend.current_stream())
        ready = sent


class Training:
    def __init__(self, model_name: str, classes: int, device: str, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self.model = torchvision.models.get_model(model_name, num_classes=classes)
        self.model.to(device, memory_format=torch.channels_last)
        self.optimizer = fused_sgd(self.model)

    def step(self, images: torch.Tensor, labels: torch.Tensor) -> None:
        """It never waits for the device."""
        self.optimizer.zero_grad()
        with torch.autocast(self.device, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(self.model(images), labels)
        loss.backward()
        self.optimizer.step()

    def rate(self, batches: Iterator[Batch], seconds: float) -> float:
        """Samples a second, over at least one step."""
        synchronize = torch.get_device_module(self.device).synchronize
        synchronize()
        began, samples = time.perf_counter(), 0
        while samples == 0 or time.perf_counter() - began < seconds:
            images, labels = next(batches)
            self.step(images, labels)
            samples += len(labels)
        synchronize()
        return samples / (time.perf_counter() - began)

    def steady_rate(self, batches: Iterator[Batch], seconds: float) -> float:
        """The first step tunes cuDNN. The warm-up lets the allocators and the workers settle."""
        self.step(*next(batches))
        self.rate(batches, seconds / 2)
        return self.rate(batches, seconds)


def figures(args: argparse.Namespace) -> dict[str, object]:
    records = LabelledImages(args.workload.files(args.data_dir))
    photos = Photos(args.workload, records, pillow=False, as_bytes=True)
    dtype = getattr(torch, args.precision)
    training = Training(args.model, count_classes(records), args.device, dtype)

    def rate(workers: int) -> float:
        on_host = host_batches(photos, args.batch_size, workers, pinned=args.device == "cuda")
        with contextlib.closing(prefetched(on_host, args.device, dtype)) as batches:
            fed = itertools.repeat(next(batches)) if args.resident else batches
            return training.steady_rate(fed, args.seconds)

    if args.resident:
        return {"samples_per_second": rate(workers=0)}
    # The loop and the thread that pins may be better off with a core each.
    rates = {workers: rate(workers) for workers in {args.workers, max(1, args.workers - 2)}}
    return {"samples_per_second": max(rates.values()), "by_workers": rates}


if __name__ == "__main__":
    parser = measure.parser(__doc__, workers=measure.CORES)
    parser.add_argument("--model", required=True, help="torchvision's name for it")
    parser.add_argument("--batch_size", type=int, required=True)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--precision", choices=("bfloat16", "float32"), default="bfloat16")
    parser.add_argument(
        "--resident", action="store_true", help="trains on one batch, again and again"
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # The workers need the cores.
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    print(json.dumps(figures(arguments)))
