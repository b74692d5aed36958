"""Trains a small segmenter on a folder of masks, or on COCO's or YOLO's outlines.

python segmenter.py data/ --classes=21
"""

import argparse

import torch
from torch import nn

import stoker.torch

parser = argparse.ArgumentParser()
parser.add_argument("data")
parser.add_argument(
    "--classes", type=int, help="with the background; by default as the data names them"
)
parser.add_argument("--size", type=int, default=256)
parser.add_argument("--epochs", type=int, default=10)
args = parser.parse_args()

device = "cuda" if torch.cuda.is_available() else "cpu"
loader = stoker.torch.Loader(
    args.data, 8, preprocessing_name="segmentation", image_size=args.size, device=device
)


def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU()
    )


torch.manual_seed(0)
classes = args.classes or max(len(loader.class_names) + 1, 2)
model = nn.Sequential(
    block(3, 16, 2),
    block(16, 32, 2),
    block(32, 32),
    nn.Conv2d(32, classes, 1),
    nn.Upsample(args.size, mode="bilinear"),
).to(device)
optimizer = torch.optim.AdamW(model.parameters(), 3e-3)

for epoch in range(args.epochs):
    total = torch.zeros((), device=device)
    for batch in loader:
        scores = model(batch["image"])
        loss = nn.functional.cross_entropy(scores, batch["mask"].long(), ignore_index=255)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.detach()
    print(f"epoch {epoch}: loss {total.item() / len(loader):.4f}")
