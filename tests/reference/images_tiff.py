"""Writes the TIFFs, the Netpbm files and the drawings in tests/data/images, and Pillow's pixels.

Needs NumPy and Pillow. Pillow writes neither tiles nor planes, so those are put together here.
"""

import struct

import numpy as np
from images_formats import DATA, HEIGHT, WIDTH, noise, record, saved
from PIL import Image


def tiff(pixels: np.ndarray, photometric: int, tile: int = 0, more: dict | None = None) -> bytes:
    """Big-endian and uncompressed. `more` has further tags, each with a list of numbers."""
    more = more or {}
    height, width, samples = pixels.shape
    pixels = pixels.astype(pixels.dtype.newbyteorder(">"))
    planes = np.split(pixels, samples, axis=2) if more.get(284) == [2] else [pixels]
    rows, columns = (tile, tile) if tile else (5, width)
    blocks = []
    for plane in planes:
        if tile:
            plane = np.pad(plane, ((0, -height % tile), (0, -width % tile), (0, 0)))
        for top in range(0, height, rows):
            for left in range(0, width, columns):
                blocks.append(plane[top : top + rows, left : left + columns].tobytes())
    sizes = [len(block) for block in blocks]
    offsets = [8 + sum(sizes[:i]) for i in range(len(sizes))]
    tags = {256: [width], 257: [height], 258: [8 * pixels.itemsize] * samples, 259: [1]}
    tags |= {262: [photometric], 277: [samples], **more}
    if tile:
        tags |= {322: [tile], 323: [tile], 324: offsets, 325: sizes}
    else:
        tags |= {273: offsets, 278: [rows], 279: sizes}
    body = b"".join(blocks)
    body += b"\0" * (len(body) % 2)
    entries = b""
    for tag, values in sorted(tags.items()):
        data = struct.pack(f">{len(values)}H", *values)
        if len(data) > 4:
            data, body = struct.pack(">I", 8 + len(body)), body + data
        entries += struct.pack(">HHI4s", tag, 3, len(values), data)
    page = struct.pack(">H", len(tags)) + entries + b"\0" * 4
    return b"MM\0*" + struct.pack(">I", 8 + len(body)) + body + page


def saved_as(image: Image.Image, name: str, **options: object) -> None:
    (DATA / name).parent.mkdir(exist_ok=True)
    image.save(DATA / name, **options)
    record(name, (DATA / name).read_bytes())


def wide_noise(*shape: int) -> np.ndarray:
    return noise(*shape).astype(np.uint16) * 256 + noise(*shape)


def as_rgb(grey: np.ndarray) -> np.ndarray:
    return grey.reshape(HEIGHT, WIDTH, 1).repeat(3, axis=2)


def write_tiffs() -> None:
    rgb, rgba = noise(HEIGHT, WIDTH, 3), noise(HEIGHT, WIDTH, 4)
    image = Image.fromarray(rgb)
    for compression in ("raw", "tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg"):
        saved_as(image, f"tiff/{compression.split('_')[-1]}.tif", compression=compression)
    saved_as(image, "tiff/big.tif", big_tiff=True)
    saved_as(image, "tiff/pages.tif", save_all=True, append_images=[image.rotate(180)])
    saved_as(image.convert("L"), "tiff/grey.tif")
    saved_as(image.convert("1"), "tiff/fax.tif", compression="group4")
    saved_as(image.quantize(64), "tiff/palette.tif")
    saved_as(image.convert("CMYK"), "tiff/cmyk.tif")
    saved_as(Image.fromarray(rgba), "tiff/rgba.tif")
    saved_as(Image.fromarray(rgba).convert("LA"), "tiff/grey_alpha.tif")
    saved_as(image, "tiff/turned.tif", tiffinfo={274: 6})
    saved_as(image.quantize(64), "tiff/turned_palette.tif", tiffinfo={274: 3})
    record("tiff/tiles.tif", tiff(noise(HEIGHT, 20, 3), 2, tile=16))
    record("tiff/planes.tif", tiff(rgb, 2, more={284: [2]}))
    record("tiff/padded.tif", tiff(rgba, 2, more={338: [0]}))
    record("tiff/premultiplied.tif", tiff(rgba | np.uint8([0, 0, 0, 128]), 2, more={338: [1]}))
    record("tiff/white_is_zero.tif", tiff(rgb[..., :1], 0))
    record("tiff/rgb16.tif", tiff(wide_noise(HEIGHT, WIDTH, 3), 2))
    grey = wide_noise(HEIGHT, WIDTH)
    record("tiff/grey16.tif", saved(grey, "TIFF"), as_rgb(grey >> 8))


def write_netpbm() -> None:
    rgb = noise(HEIGHT, WIDTH, 3)
    image = Image.fromarray(rgb)
    saved_as(image, "netpbm/rgb.ppm")
    saved_as(image.convert("L"), "netpbm/grey.pgm")
    saved_as(image.convert("1"), "netpbm/bitmap.pbm")
    size = b"%d %d\n" % (WIDTH, HEIGHT)

    def text(values: np.ndarray, gap: str = " ") -> bytes:
        return gap.join(map(str, values.flat)).encode()

    record("netpbm/plain_rgb.ppm", b"P3\n# A comment\n" + size + b"255\n" + text(rgb))
    record("netpbm/plain_grey.pgm", b"P2 " + size + b"15 # Another\n" + text(rgb[..., 0] % 16))
    record("netpbm/plain_bitmap.pbm", b"P1\n" + size + text(rgb[..., 0] % 2, ""))
    wide = wide_noise(HEIGHT, WIDTH, 3)
    record("netpbm/ten_bits.ppm", b"P6\n" + size + b"1023\n" + (wide >> 6).astype(">u2").tobytes())
    grey = wide[..., 0]
    record("netpbm/grey16.pgm", saved(grey, "PPM"), as_rgb(grey >> 8))


def write_hidden() -> None:
    """Pictures that are blank in 8 bits of RGB. A .rgb has them on white, or from their 10 bits."""
    drawing = np.zeros((HEIGHT, WIDTH, 4), np.uint8)
    drawing[..., 3] = noise(HEIGHT, WIDTH, below=2) * 255
    on_white = as_rgb(255 - drawing[..., 3])
    for kind in ("png", "tiff"):
        record(f"hidden/drawing.{kind}", saved(drawing, kind), on_white)
    record("hidden/drawing.grey.png", saved(drawing[..., 2:], "PNG"), on_white)
    record("hidden/drawing.webp", saved(drawing, "WEBP", lossless=True, exact=True), on_white)
    record("hidden/drawing.lossy.webp", saved(drawing, "WEBP"), on_white)
    indexed = Image.frombytes("P", (WIDTH, HEIGHT), (drawing[..., 3] // 255).tobytes())
    indexed.putpalette([1, 1, 1, 0, 0, 0])
    for name in ("drawing.palette.png", "drawing.gif"):
        indexed.save(DATA / "hidden" / name, transparency=0)
    masks = struct.pack("<4I", 0xFF, 0xFF00, 0xFF0000, 0xFF000000)
    header = struct.pack("<IiiHHI20x", 56, WIDTH, -HEIGHT, 1, 32, 3) + masks
    (DATA / "hidden/drawing.bmp").write_bytes(
        b"BM" + struct.pack("<I4xI", 70 + drawing.size, 70) + header + drawing.tobytes()
    )
    for stray in (DATA / "hidden").glob("drawing.*.rgb"):
        stray.unlink()

    scan = wide_noise(HEIGHT, WIDTH) >> 6
    for kind, ending in (("PNG", "png"), ("TIFF", "tiff"), ("PPM", "pgm")):
        record(f"hidden/scan.{ending}", saved(scan, kind), as_rgb(scan >> 2))
    (DATA / "hidden/narrow.png").write_bytes(saved(scan // 8 + 30000, "PNG"))
    (DATA / "hidden/floats.tiff").write_bytes(saved(scan.astype(np.float32), "TIFF"))
    (DATA / "hidden/bands.tiff").write_bytes(tiff(noise(4, 4, 13), 1, more={338: [0] * 12}))

    translucent = Image.open(DATA / "png/rgba8.png")
    canvas = Image.new("RGB", translucent.size, (255, 128, 0))
    canvas.paste(translucent, mask=translucent)
    (DATA / "hidden/on_orange.rgb").write_bytes(canvas.tobytes())


if __name__ == "__main__":
    write_tiffs()
    write_netpbm()
    write_hidden()
