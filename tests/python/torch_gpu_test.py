"""The PyTorch loader on a real GPU. What can run on stand-ins does so too, on every machine."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torchvision import transforms
from torchvision.datasets import ImageFolder

import stoker.torch
from fake_cuda import FakeCuda
from support import eventually, labels, python

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU")
on_both = pytest.mark.parametrize("kind", ["stand-in", pytest.param("gpu", marks=needs_gpu)])


@pytest.fixture
def device_type(kind, monkeypatch):
    """Where the tensors of a loader for "cuda" really are."""
    if kind == "gpu":
        return "cuda"
    FakeCuda(monkeypatch)
    return "cpu"


@on_both
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("output_dtype", ["float32", "bfloat16", "uint8"])
def test_the_batches_are_the_cpus(photos, device_type, output_dtype, channels_last):
    options = {"output_dtype": output_dtype, "channels_last": channels_last, "image_size": 64}
    on_cpu, on_gpu = (
        stoker.torch.Loader(photos, 5, num_epochs=4, device=device, **options)
        for device in ("cpu", "cuda")
    )
    for expected, batch in zip(on_cpu, on_gpu, strict=True):
        for tensor, wanted in zip(batch, expected, strict=True):
            assert (tensor.device.type, tensor.dtype) == (device_type, wanted.dtype)
            assert tensor.stride() == wanted.stride() and torch.equal(tensor.cpu(), wanted)


@on_both
def test_it_resumes_after_the_last_batch_that_was_handed_over(numbers, device_type):
    expected = labels(stoker.torch.Loader(numbers, 4))
    loader, resumed = (stoker.torch.Loader(numbers, 4, device="cuda") for _ in range(2))
    batches = iter(loader)
    before = labels(itertools.islice(batches, 3))
    eventually(lambda: loader.statistics()["stages"][-1]["elements"] >= 5)
    resumed.load_state_dict(loader.state_dict())
    rest = list(resumed)
    assert before + labels(rest) == expected
    assert rest[0]["image"].device.type == device_type


@on_both
def test_pinning_starts_no_team_of_threads(photos, kind):
    """OpenMP keeps its threads, so only a new process shows them. PyTorch's own copy comes last, to
    show that a team would have been seen."""
    script = """
        import json, os, sys
        from concurrent.futures import ThreadPoolExecutor
        import pytest, torch, stoker.torch
        sys.path.insert(0, sys.argv[1])
        from fake_cuda import FakeCuda

        def threads():
            return len(os.listdir("/proc/self/task"))

        def most_threads(device):
            loader = stoker.torch.Loader(sys.argv[2], 2, num_epochs=3, device=device)
            unpinned = loader.map(lambda batch: {"image": batch["image"].copy()})
            return max(threads() for _ in unpinned)

        def copy(tensor):
            tensor.clone()
            return threads()

        if sys.argv[3] == "gpu":
            torch.ones(1, device="cuda").item()  # CUDA has threads of its own.
        else:
            FakeCuda(pytest.MonkeyPatch())
        torch.set_num_threads(64)
        plain, pinning = most_threads("cpu"), most_threads("cuda")
        before = threads()
        copying = ThreadPoolExecutor(1).submit(copy, torch.empty(1 << 22)).result()
        print(json.dumps([pinning - plain, copying - before]))
    """
    result = python(script, Path(__file__).parent, photos, kind)
    assert result.returncode == 0, result.stderr
    by_pinning, by_pytorchs_copy = json.loads(result.stdout)
    assert by_pinning < 32 < by_pytorchs_copy


@on_both
def test_the_pipeline_writes_into_pinned_memory(photos, device_type):
    def note(batch):
        return {"pinned": np.array([torch.from_numpy(batch["image"]).is_pinned()])}

    loader = stoker.torch.Loader(photos, 2, num_epochs=3, device="cuda").map(note)
    assert [pinned.item() for (pinned,) in loader] == [True] * 18


@on_both
@pytest.mark.parametrize("case", ["native", "tensors", "in the loop", "in workers"])
def test_a_data_loader_pins_its_batches(photos, device_type, case):
    steps = [transforms.Resize((64, 64)), transforms.ToTensor()]
    steps += [torch.clone] * case.startswith("in ")
    dataset = ImageFolder(photos, transforms.Compose(steps))
    if case == "tensors":
        dataset = torch.utils.data.TensorDataset(torch.rand(12, 3), torch.arange(12))
    plain, pinned = (
        list(stoker.torch.DataLoader(dataset, 5, num_workers=int("workers" in case), pin_memory=on))
        for on in (False, True)
    )
    torch.testing.assert_close(pinned, plain, rtol=0, atol=0)
    assert all(tensor.is_pinned() for batch in pinned for tensor in batch)


@needs_gpu
def test_a_batch_outlasts_the_work_that_is_queued_on_it(photos):
    """The GPU lags far behind the loop, which drops each batch before the GPU has read it."""
    on_cpu, on_gpu = (
        stoker.torch.Loader(photos, 4, num_epochs=10, device=device) for device in ("cpu", "cuda")
    )
    busy = torch.randn(4096, 4096, device="cuda")
    copies = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for images, _ in on_gpu:
            for _ in range(8):
                torch.mm(busy, busy)
            copies.append(images.clone())
    torch.cuda.synchronize()
    for (expected, _), copy in zip(on_cpu, copies, strict=True):
        assert torch.equal(copy.cpu(), expected)


@needs_gpu
def test_reserved_memory_stays_flat_over_epochs_and_loaders(photos):
    """PyTorch has 32 streams, and a new one for each loop would strand a batch or two on each."""

    def make():
        return stoker.torch.Loader(photos, 6, image_size=512, device="cuda")

    def reserved_after(loader):
        assert sum(len(images) for images, _ in loader) == 12
        torch.cuda.synchronize()
        return torch.cuda.memory_reserved()

    torch.cuda.empty_cache()
    training = make()
    reserved = [reserved_after(loader) for _ in range(20) for loader in (training, make())]
    # How many batches are on their way at once depends on timing, but a loop has only two.
    batch_bytes = 6 * 3 * 512 * 512 * 4
    assert max(reserved) - reserved[0] <= 4 * batch_bytes, reserved
