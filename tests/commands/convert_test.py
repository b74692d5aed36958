"""What `stoker convert` writes, as tarfile, Pillow and webdataset read it."""

import io
import tarfile
from pathlib import Path

import numpy as np
import pytest
import webdataset
from PIL import Image, ImageOps
from running import stoker

WIDE = Path(__file__).parents[1] / "data/images/wide.jpg"


def save(name, mode="RGB", **options):
    path = Path("data", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.open(WIDE).convert(mode).save(path, **options)
    return Image.open(path)


def convert(*flags):
    return stoker("convert", "--data=data", "--output=out", "--output_format=webdataset", *flags)


def images_of(report):
    with tarfile.open(report["splits"]["train"]["files"][0]) as tar:
        files = [tar.extractfile(m).read() for m in tar if not m.name.endswith(".cls")]
    return [Image.open(io.BytesIO(file)) for file in files]


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_webdataset_reads_every_image_with_its_label(compression):
    names = ["a.jpg", "b.png", "c.webp", "d.bmp", "e.gif"]
    expected = [save(f"{label}/{name}").convert("RGB") for label, name in enumerate(names)]
    report = convert(f"--compression={compression}", "--num_shards=2")
    assert (report["copied"], report["reencoded"]) == (2, 3)

    shards = webdataset.WebDataset(report["splits"]["train"]["files"], shardshuffle=False)
    samples = list(shards.decode("rgb8").to_tuple("jpg;png", "cls"))
    assert sorted(label for _, label in samples) == [0, 1, 2, 3, 4]
    for pixels, label in samples:
        np.testing.assert_array_equal(pixels, expected[label])


def test_shrinking_is_antialiased_and_keeps_the_codec_and_grey():
    sources = [save("a/1.png"), save("a/2.jpg"), save("a/3.jpg", "L")]
    found = images_of(convert("--noshuffle", "--image_size=40", "--quality=100"))
    assert [(i.format, i.mode) for i in found] == [("PNG", "RGB"), ("JPEG", "RGB"), ("JPEG", "L")]
    for image, source, tolerance in zip(found, sources, [1, 5, 2], strict=True):
        expected = source.resize((source.width * 40 // source.height, 40), Image.BILINEAR)
        np.testing.assert_allclose(np.asarray(image, int), expected, atol=tolerance)


@pytest.fixture
def sideways():
    exif = Image.Exif()
    exif[0x0112] = 6
    return save("a/1.jpg", exif=exif)


def test_a_turned_image_has_no_tag_to_turn_it_again(sideways):
    (image,) = images_of(convert("--exif_orientation"))
    np.testing.assert_array_equal(image, ImageOps.exif_transpose(sideways))
    assert not image.getexif()


@pytest.mark.usefixtures("sideways")
def test_an_image_that_is_encoded_anew_and_not_turned_keeps_its_tag():
    (image,) = images_of(convert("--image_size=40"))
    assert image.width > image.height
    assert image.getexif()[0x0112] == 6
