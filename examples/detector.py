"""Trains one of torchvision's detectors on COCO, YOLO or Pascal VOC data.

python detector.py coco/annotations/instances_train2017.json
"""

import argparse

import torch
from torchvision.models import detection

import stoker.torch

parser = argparse.ArgumentParser()
parser.add_argument("data")
parser.add_argument("--size", type=int, default=320)
parser.add_argument("--epochs", type=int, default=10)
args = parser.parse_args()

device = "cuda" if torch.cuda.is_available() else "cpu"
loader = stoker.torch.Loader(
    args.data,
    8,
    preprocessing_name="detection",
    image_size=args.size,
    device=device,
    drop_last=True,
)
if len(loader) == 0:
    parser.error(f"{args.data} has fewer images than a batch of {loader.batch_size}")

torch.manual_seed(0)
model = detection.ssdlite320_mobilenet_v3_large(
    weights_backbone=None, num_classes=len(loader.class_names) + 1
).to(device)
model.transform.fixed_size = (args.size, args.size)
optimizer = torch.optim.AdamW(model.parameters(), 2e-3)

for epoch in range(args.epochs):
    total = torch.zeros((), device=device)
    for batch in loader:
        loss = sum(model(*stoker.torch.as_targets(batch)).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.detach()
    print(f"epoch {epoch}: loss {total.item() / len(loader):.4f}")
