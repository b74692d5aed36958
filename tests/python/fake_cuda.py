"""Stand-ins for PyTorch's CUDA calls, which note what each tensor goes through."""

import contextlib
import threading
import weakref

import torch

from stoker.torch import _transfer


class FakeStream:
    def __init__(self, device=None):
        self.device, self.queued, self.finished = device, [], []


class FakeEvent:
    """A copy happens only when it is waited for, from what its source then holds."""

    def __init__(self, blocking):
        assert blocking

    def record(self, stream):
        self.stream = stream

    def synchronize(self):
        while self.stream.queued:
            source, sent = self.stream.queued.pop()
            copied = sent.view(torch.int16) if sent.dtype == torch.bfloat16 else sent
            copied.numpy()[...] = source.view(copied.dtype).numpy()  # It starts no threads.
            self.stream.finished.append(sent)


class FakePinning:
    """`copies` counts the tensors that were copied to be pinned."""

    def __init__(self, monkeypatch):
        self.blocks, self.copies = [], 0
        empty, empty_like = torch.empty, torch.empty_like

        def pinned(tensor):
            storage = tensor.untyped_storage()
            self.blocks.append((weakref.ref(storage), storage.data_ptr(), storage.nbytes()))
            return tensor

        def allocate(*shape, pin_memory=False, **options):
            tensor = empty(*shape, **options)
            return pinned(tensor) if pin_memory else tensor

        def allocate_like(tensor, pin_memory=False, **options):
            self.copies += pin_memory
            like = empty_like(tensor, **options)
            return pinned(like) if pin_memory else like

        def is_pinned(tensor):
            at = tensor.data_ptr()
            live = [(start, size) for storage, start, size in self.blocks if storage() is not None]
            return any(start <= at <= start + size for start, size in live)

        def pin(tensor, device=None):
            return allocate_like(tensor, pin_memory=True).copy_(tensor)

        monkeypatch.setattr(torch, "empty", allocate)
        monkeypatch.setattr(torch, "empty_like", allocate_like)
        monkeypatch.setattr(torch.Tensor, "is_pinned", is_pinned)
        monkeypatch.setattr(torch.Tensor, "pin_memory", pin)
        monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
        monkeypatch.setattr(torch.accelerator, "current_device_index", lambda: 3)
        monkeypatch.setattr(torch.accelerator, "set_device_index", lambda _: None)


class FakeCuda(FakePinning):
    """The current GPU is 3. `streams` are those that were made, and `compute` is the loop's."""

    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self.compute, self.streams = FakeStream(), []
        here = threading.local()

        def make_stream(device):
            self.streams.append(FakeStream(device))
            return self.streams[-1]

        @contextlib.contextmanager
        def on(stream):
            here.stream = stream
            yield
            del here.stream

        def to(tensor, device, non_blocking):
            assert tensor.is_pinned() and non_blocking and device == here.stream.device
            sent = torch.empty_like(tensor)
            sent.sent_to = device
            here.stream.queued.append((tensor, sent))
            return sent

        cuda = {
            "is_available": lambda: True,
            "current_device": lambda: 3,
            "device": contextlib.nullcontext,
            "Event": FakeEvent,
            "Stream": make_stream,
            "stream": on,
            "current_stream": lambda _: self.compute,
        }
        for name, value in cuda.items():
            monkeypatch.setattr(torch.cuda, name, value)
        monkeypatch.setattr(torch.Tensor, "to", to)
        monkeypatch.setattr(torch.Tensor, "record_stream", lambda t, s: setattr(t, "used_on", s))
        monkeypatch.setattr(_transfer, "_upload_streams", {})
