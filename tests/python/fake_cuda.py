"""Stand-ins for PyTorch's CUDA calls, which note what each tensor goes through."""

import contextlib
import threading

import torch

import stoker.torch


class FakeStream:
    def __init__(self, device=None):
        self.device, self.queued, self.awaited = device, [], []

    def record_event(self):
        return list(self.queued)

    def wait_event(self, event):
        self.awaited += event


class FakeCuda:
    """The current GPU is 3. `streams` are those that were made, and `compute` is the loop's."""

    def __init__(self, monkeypatch):
        self.compute, self.streams = FakeStream(), []
        here = threading.local()
        empty_like = torch.empty_like

        def make_stream(device):
            self.streams.append(FakeStream(device))
            return self.streams[-1]

        @contextlib.contextmanager
        def on(stream):
            here.stream = stream
            yield
            del here.stream

        def allocate(tensor, pin_memory=False, **options):
            empty = empty_like(tensor, **options)
            empty.pinned = pin_memory
            return empty

        def pin(tensor):
            return allocate(tensor, pin_memory=True).copy_(tensor)

        def to(tensor, device, non_blocking):
            assert tensor.pinned and non_blocking and device == here.stream.device
            sent = tensor.detach()
            sent.sent_to = device
            here.stream.queued.append(sent)
            return sent

        cuda = {
            "is_available": lambda: True,
            "current_device": lambda: 3,
            "device": contextlib.nullcontext,
            "Stream": make_stream,
            "stream": on,
            "current_stream": lambda _: self.compute,
        }
        for name, value in cuda.items():
            monkeypatch.setattr(torch.cuda, name, value)
        monkeypatch.setattr(torch, "empty_like", allocate)
        monkeypatch.setattr(torch.Tensor, "pin_memory", pin)
        monkeypatch.setattr(torch.Tensor, "to", to)
        monkeypatch.setattr(torch.Tensor, "record_stream", lambda t, s: setattr(t, "used_on", s))
        monkeypatch.setattr(stoker.torch, "_upload_streams", {})
