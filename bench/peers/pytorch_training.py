"""A training loop in PyTorch, fed by its DataLoader."""

import json
import time
from collections.abc import Iterator

import torch
import torchvision
from torch import nn
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, TensorDataset

from peers import measure
from peers.torchvision_images import Photos
from tfrecord import LabelledImages
from workloads import JOBS, LEARNING_RATE, MOMENTUM, WEIGHT_DECAY, Job

Batches = Iterator[tuple[torch.Tensor, torch.Tensor]]


class LeNet(nn.Module):
    """As Stoker's: it pools before the ReLU, and flattens without a copy."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 32, 5, padding=2)
        self.conv2 = nn.Conv2d(32, 64, 5, padding=2)
        self.fc3 = nn.Linear(7 * 7 * 64, 1024)
        self.fc4 = nn.Linear(1024, classes)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        x = pixels.float().sub_(128).div_(128)
        x = torch.max_pool2d(self.conv1(x), 2).relu_()
        x = torch.max_pool2d(self.conv2(x), 2).relu_()
        x = self.fc3(x.permute(0, 2, 3, 1).flatten(1)).relu_()
        return self.fc4(torch.dropout(x, 0.5, self.training))


def batches(job: Job, records: LabelledImages, workers: int) -> Batches:
    sampler = RandomSampler(range(len(records)), num_samples=len(records) * 10**6)
    pinned = job.device == "cuda"
    if job.model == "lenet":  # Held in memory, and taken a batch at a time.
        images, labels = zip(*(records[i] for i in range(len(records))), strict=True)
        pixels = torch.frombuffer(bytearray().join(images), dtype=torch.uint8)
        data = TensorDataset(pixels.view(-1, 28, 28, 1).permute(0, 3, 1, 2), torch.tensor(labels))
        rows = BatchSampler(sampler, job.batch_size, drop_last=False)
        return iter(DataLoader(data, batch_size=None, sampler=rows, pin_memory=pinned))
    photos = Photos(job.workload, records, pillow=False)
    loader = DataLoader(
        photos, job.batch_size, sampler=sampler, num_workers=workers, pin_memory=pinned
    )
    return iter(loader)


def fused_sgd(model: nn.Module) -> torch.optim.SGD:
    return torch.optim.SGD(
        model.parameters(), LEARNING_RATE, MOMENTUM, weight_decay=WEIGHT_DECAY, fused=True
    )


def count_classes(records: LabelledImages) -> int:
    return 1 + max(records[i][1] for i in range(len(records)))


def train(job: Job, records: LabelledImages, workers: int, steps: int) -> dict[str, float]:
    classes = count_classes(records)
    loader = batches(job, records, workers)
    model = (
        LeNet(classes) if job.model == "lenet" else torchvision.models.resnet18(num_classes=classes)
    )
    model.to(job.device, memory_format=torch.channels_last)
    optimizer = fused_sgd(model)

    def step() -> float:
        """Returns how long it waited for its batch."""
        asked = time.perf_counter()
        images, labels = next(loader)
        waited = time.perf_counter() - asked
        images = images.to(job.device, non_blocking=True)
        images = images.contiguous(memory_format=torch.channels_last)
        optimizer.zero_grad()
        nn.functional.cross_entropy(
            model(images), labels.to(job.device, non_blocking=True)
        ).backward()
        optimizer.step()
        return waited

    def clock() -> float:
        if job.device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    step()
    began = clock()
    waited = sum(step() for _ in range(steps - 1))
    seconds = clock() - began
    return {
        "samples_per_second": (steps - 1) * job.batch_size / seconds,
        "input_wait_fraction": waited / seconds,
    }


if __name__ == "__main__":
    parser = measure.parser(__doc__, workers=-1)
    parser.add_argument("--job", type=JOBS.__getitem__, required=True, help=", ".join(JOBS))
    args = parser.parse_args()
    if args.workers < 0:  # On the CPU the model needs the cores.
        args.workers = measure.CORES if args.job.device == "cuda" else 0
    torch.set_num_threads(measure.CORES)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    records = LabelledImages(args.workload.files(args.data_dir))
    print(json.dumps(train(args.job, records, args.workers, args.job.steps(args.seconds))))
