"""Trains a small GPT on a table of text. It may be killed, and started on any number of ranks.

torchrun --nproc_per_node=2 gpt.py corpus/*.parquet --checkpoint=gpt.pt

It prints a check value of each global batch, which is the same however the run was interrupted.
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import stoker.torch

parser = argparse.ArgumentParser()
parser.add_argument("data", nargs="+")
parser.add_argument("--checkpoint", type=Path, default="gpt.pt")
parser.add_argument("--steps", type=int, default=200)
parser.add_argument("--init_method", default="env://")
args = parser.parse_args()

LENGTH, GLOBAL_BATCH, WIDTH, END = 64, 12, 64, 256


def tokenizer(texts: list[str]) -> list[bytes]:
    """Each byte is a token. One of transformers, tokenizers or tiktoken can stand in its place."""
    return [text.encode() for text in texts]


class Gpt(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(END + 1, WIDTH)
        self.positions = nn.Embedding(LENGTH, WIDTH)
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0, batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(WIDTH, END + 1)

    def forward(self, batch: stoker.torch.Batch) -> torch.Tensor:
        # A token sees only those before it in its own document.
        segments = batch["segment_ids"]
        visible = (segments[:, :, None] == segments[:, None, :]).tril()
        hidden = self.tokens(batch["input_ids"]) + self.positions(batch["position_ids"])
        logits: torch.Tensor = self.head(self.layers(hidden, mask=~visible.repeat_interleave(4, 0)))
        return logits


on_gpu = torch.cuda.is_available()
device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
loader = stoker.torch.Loader(
    args.data,
    GLOBAL_BATCH // int(os.environ["WORLD_SIZE"]),
    tokenizer=tokenizer,
    eos_token=END,
    sequence_length=LENGTH,
    shift_labels=True,
    num_epochs="endless",
    device=device,
)

torch.manual_seed(0)
net = Gpt().to(device)
optimizer = torch.optim.AdamW(net.parameters(), lr=0.003)
done = 0
if args.checkpoint.exists():
    saved = torch.load(args.checkpoint, map_location=device)
    net.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    loader.load_state_dict(saved["loader"])
    done = saved["step"]

backend = "nccl" if on_gpu else "gloo"
dist.init_process_group(
    backend, args.init_method, rank=loader.task, world_size=loader.worker_replicas
)
model = nn.parallel.DistributedDataParallel(net)

for step, batch in zip(range(done + 1, args.steps + 1), loader, strict=False):
    # Ranks have different numbers of labels, so each divides by the mean number.
    rows = torch.arange(len(batch["labels"]), device=device) + loader.task * loader.batch_size
    check = (batch["input_ids"].sum(1) * (rows + 1)).sum()
    sums = torch.stack([(batch["labels"] != -100).sum(), check])
    dist.all_reduce(sums)
    loss = nn.functional.cross_entropy(
        model(batch).flatten(0, 1), batch["labels"].flatten(), reduction="sum"
    )
    loss = loss * loader.worker_replicas / sums[0]
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

    if loader.task == 0 and step % 10 == 0:  # Any rank's state serves all.
        state = {"model": net.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
        partial = args.checkpoint.with_suffix(".partial")
        torch.save(state | {"loader": loader.state_dict()}, partial)
        partial.replace(args.checkpoint)
    if loader.task == 0:
        print(f"step {step}: batch {sums[1]}, loss {loss:.3f}", flush=True)

# The model holds the group's threads. One that is still at work as Python exits aborts the process.
del model
dist.destroy_process_group()
