"""The PyTorch side of the GPU kit's benchmark does the work that it is credited with."""

from support import DATA, ROOT, python


def test_bytes_that_are_normalised_on_the_device_equal_the_hosts_floats():
    script = """
        import sys, types
        sys.modules["crc32c"] = types.SimpleNamespace(crc32c=None)  # No record is read here.
        import torch
        from torch.utils.data import DataLoader
        from peers.pytorch_mixed import prefetched
        from peers.torchvision_images import Photos
        from workloads import PHOTOS

        jpeg = memoryview(open(sys.argv[1], "rb").read())

        def loader(as_bytes):
            torch.manual_seed(0)
            return DataLoader(Photos(PHOTOS, [(jpeg, n) for n in range(8)], False, as_bytes), 2)

        expected = list(loader(as_bytes=False))
        batches = prefetched(loader(as_bytes=True), "cpu", torch.float32)
        for images, labels in expected[:3]:
            found = next(batches)
            torch.testing.assert_close(found, (images, labels))
            print(found[0].is_contiguous(memory_format=torch.channels_last))
    """
    result = python(script, DATA / "images" / "tall.jpg", env={"PYTHONPATH": str(ROOT / "bench")})
    assert result.stdout.split() == ["True"] * 3, result.stderr
