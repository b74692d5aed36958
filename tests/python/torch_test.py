import copy
import io
import pickle
import re
import sys

import numpy as np
import pytest
import torch

import stoker
import stoker.torch
from fake_cuda import FakeCuda
from support import ROOT, eventually, labels, run


def test_stands_in_for_a_data_loader(numbers):
    loader = stoker.torch.Loader(numbers, batch_size=8, shuffle=True, drop_last=True)
    assert (len(loader), len(loader.dataset), loader.batch_size) == (6, 50, 8)
    orders = []
    for epoch in (0, 1, 0):
        loader.sampler.set_epoch(epoch)
        orders.append([])
        for images, targets in loader:
            assert (images.shape, images.dtype, targets.dtype) == (
                (8, 1, 28, 28),
                torch.float32,
                torch.int64,
            )
            assert torch.equal(images[:, 0, 14, 14], (targets - 128) / 128)
            orders[-1] += targets.tolist()
    assert orders[0] == orders[2] != orders[1]
    assert len(set(orders[0])) == 48


def test_has_what_scripts_ask_of_a_data_loader(photos, numbers):
    loader = stoker.torch.Loader(photos, preprocessing_name="none", worker_replicas=5, task=0)
    assert (loader.dataset.class_to_idx, len(loader.sampler)) == ({"tall": 0, "wide": 1}, 3)
    assert not loader.drop_last
    batch = next(iter(loader))
    assert batch.fields == ("image", "label", "image_shape") and "label" in batch
    assert not hasattr(stoker.torch.Loader(numbers).dataset, "classes")


def test_a_batch_knows_its_fields(numbers):
    batch = pickle.loads(pickle.dumps(next(iter(stoker.torch.Loader(numbers, origins=True)))))
    assert batch.fields == ("image", "label", "file", "record")
    assert batch["label"] is batch[1]
    assert torch.equal(batch["label"], 2 * batch["record"] + batch["file"])
    with pytest.raises(KeyError, match="only image, label"):
        batch["target"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_tensors_are_the_pipelines_own_memory(numbers, dtype):
    def note(batch):
        return batch | {"address": np.array([batch["image"].ctypes.data])}

    for images, targets, address in list(
        stoker.torch.Loader(numbers, output_dtype=dtype).map(note)
    ):
        assert (images.dtype, images.data_ptr()) == (dtype, address.item())
        assert torch.equal(images[:, 0, 14, 14].float(), (targets - 128) / 128)


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_function_can_add_text_and_views(numbers, device):
    def add(batch):
        return {"flipped": batch["image"][..., ::-1], "names": ["x"] * len(batch["label"])}

    flipped, names = next(iter(stoker.torch.Loader(numbers, 2, device=device).map(add)))
    assert (flipped.device.type, flipped.shape, names) == (device, (2, 1, 28, 28), ["x", "x"])


def test_tree_map_reaches_the_tensors(numbers):
    batch = torch.utils._pytree.tree_map(
        torch.Tensor.double, next(iter(stoker.torch.Loader(numbers)))
    )
    assert batch["label"].dtype == torch.float64


@pytest.mark.parametrize(
    "remake",
    [
        lambda batch: type(batch)(*batch),
        lambda batch: type(batch)(tensor for tensor in batch),
        lambda batch: type(batch)(list(batch)),
        torch.utils.data.default_convert,
        copy.deepcopy,
    ],
)
def test_a_batch_keeps_its_names_when_a_framework_makes_it_anew(numbers, remake):
    batch = next(iter(stoker.torch.Loader(numbers)))
    assert torch.equal((lambda image, label: label)(**remake(batch)), batch[1])
    assert isinstance(remake(batch), stoker.torch.Batch)


def test_dlpack_makes_no_copy(numbers):
    images = next(iter(stoker.Loader(numbers)))["image"]
    assert torch.from_dlpack(images).data_ptr() == images.ctypes.data


def test_channels_last_is_a_memory_format(photos):
    plain, last = (
        next(iter(stoker.torch.Loader(photos, image_size=16, channels_last=on)))["image"]
        for on in (False, True)
    )
    assert torch.equal(plain, last)
    assert last.is_contiguous(memory_format=torch.channels_last)


def test_a_state_passes_through_torch_save(numbers):
    loader, resumed = (stoker.torch.Loader(numbers, batch_size=8) for _ in range(2))
    batches = iter(loader)
    next(batches)
    file = io.BytesIO()
    torch.save(loader.state_dict(), file)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert labels(resumed) == labels(batches)


def test_batches_wait_on_a_device_without_counting_as_delivered(numbers):
    loader = stoker.torch.Loader(numbers, batch_size=8, device="meta")
    batches = iter(loader)
    assert next(batches)["image"].is_meta
    eventually(lambda: loader.statistics()["stages"][-1]["elements"] >= 3)
    resumed = stoker.torch.Loader(numbers, batch_size=8)
    resumed.load_state_dict(loader.state_dict())
    assert len(labels(resumed)) == 42


def test_batches_are_written_into_pinned_memory_and_sent_on_a_side_stream(numbers, monkeypatch):
    cuda = FakeCuda(monkeypatch)
    seen = []
    for batch in stoker.torch.Loader(numbers, batch_size=8, device="cuda", is_training=False):
        for tensor in batch:
            assert any(tensor is copy for copy in cuda.streams[0].finished)
            assert (tensor.sent_to, tensor.used_on) == (torch.device("cuda:3"), cuda.compute)
        seen += labels([batch])
    assert seen == list(range(50)) and cuda.copies == 0


def test_each_gpu_has_one_upload_stream_for_all_loops_and_loaders(numbers, monkeypatch):
    cuda = FakeCuda(monkeypatch)
    for device in ("cuda", "cuda:0", "cuda:3"):
        loader = stoker.torch.Loader(numbers, batch_size=25, device=device)
        assert [len(labels(loader)) for _ in range(3)] == [50] * 3
    # Each loop sends two batches of two tensors.
    sent = [(stream.device.index, len(stream.finished)) for stream in cuda.streams]
    assert sent == [(3, 2 * 3 * 4), (0, 3 * 4)]


def test_pinning_keeps_the_values_and_the_layout_of_any_tensor(numbers, monkeypatch):
    def add(batch):
        image = batch["image"]
        return batch | {
            "transposed": image.transpose(0, 3, 1, 2),
            "strided": image[:, :, ::2],
            "scalar": np.array(True),
            "empty": np.zeros((0, 3)),
            "conjugate": torch.tensor([1 + 2j]).conj(),
        }

    FakeCuda(monkeypatch)
    on_cpu, on_gpu = (
        next(iter(stoker.torch.Loader(numbers, device=device, output_dtype="bfloat16").map(add)))
        for device in ("cpu", "cuda")
    )
    torch.testing.assert_close(tuple(on_gpu), tuple(on_cpu), rtol=0, atol=0)
    assert on_gpu["transposed"].stride() == on_cpu["transposed"].stride()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_an_error_at_once(numbers):
    with pytest.raises(stoker.ConfigError, match="no GPU"):
        stoker.torch.Loader(numbers, device="cuda")


def test_a_process_group_says_which_worker_it_is(numbers, monkeypatch):
    for name, value in {"is_initialized": True, "get_rank": 2, "get_world_size": 5}.items():
        monkeypatch.setattr(torch.distributed, name, lambda value=value: value)
    loader = stoker.torch.Loader(numbers)
    assert (loader.task, loader.worker_replicas) == (2, 5)


def test_the_example_learns_on_two_ranks(shapes, tmp_path):
    """They meet through files, and talk over the loopback interface alone."""
    result = run(
        *(sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2"),
        *(
            "--rdzv-backend=c10d",
            "--rdzv-conf=store_type=file",
            f"--rdzv-endpoint={tmp_path}/agent",
        ),
        "--local-addr=127.0.0.1",
        *(ROOT / "examples" / "pytorch_ddp.py", shapes, f"--init_method=file://{tmp_path}/ranks"),
        env={
            "GLOO_SOCKET_IFNAME": "lo",
            "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
            "CUDA_VISIBLE_DEVICES": "",
        },
    )
    assert result.returncode == 0, result.stderr
    scores = re.findall(r"accuracy ([\d.]+) on 301 examples", result.stdout)
    assert len(scores) == 3 and float(scores[-1]) > 0.4, result.stdout
