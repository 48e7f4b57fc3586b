import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.data.building import jpeg
from yolofw import UserError
from yolofw.data.images import from_pil, measure, read_image

# For each EXIF orientation: the corner (row, column) where the stored top left pixel is shown.
CORNERS = {
    1: (0, 0),
    2: (0, -1),
    3: (-1, -1),
    4: (-1, 0),
    5: (0, 0),
    6: (0, -1),
    7: (-1, -1),
    8: (-1, 0),
}


def save_turned(image, path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    image.save(path, exif=exif)
    return path


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", CORNERS)
def test_size_and_pixels_agree_on_exif_rotation(tmp_path, orientation, suffix):
    image = Image.new("RGB", (40, 20))
    image.paste("white", (0, 0, 8, 8))
    path = save_turned(image, tmp_path / f"a.{suffix}", orientation)
    pixels = read_image(path)
    assert pixels.shape == ((40, 20, 3) if orientation > 4 else (20, 40, 3))
    assert measure(path.read_bytes(), path) == pixels.shape[1::-1]
    bright = [corner for corner in set(CORNERS.values()) if pixels[corner].min() > 200]
    assert bright == [CORNERS[orientation]]
    with Image.open(path) as opened:
        assert np.array_equal(from_pil(opened), pixels)


@pytest.mark.parametrize(
    ("mode", "suffix", "colour", "expected"),
    [
        ("L", "tif", 90, (90, 90, 90)),
        ("1", "png", 1, (255, 255, 255)),
        ("P", "png", (200, 10, 30), (200, 10, 30)),
        ("RGBA", "png", (200, 10, 30, 255), (200, 10, 30)),
        ("RGBA", "png", (0, 0, 0, 0), (255, 255, 255)),
        ("LA", "png", (90, 255), (90, 90, 90)),
        ("CMYK", "jpg", (0, 255, 255, 0), (255, 0, 0)),
        ("I;16", "png", 32896, (128, 128, 128)),
        ("I;16", "tif", 2056, (128, 128, 128)),
        ("F", "tif", 0.5, (128, 128, 128)),
    ],
)
def test_grey_palette_alpha_and_deep_images_become_rgb(tmp_path, mode, suffix, colour, expected):
    Image.new(mode, (8, 4), colour).save(path := tmp_path / f"a.{suffix}")
    pixels = read_image(path)
    assert (pixels.shape, pixels.dtype) == ((4, 8, 3), np.uint8)
    assert np.abs(pixels.astype(int) - expected).max() <= 2


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_twelve_bit_colour_in_a_sixteen_bit_file_is_not_near_black(tmp_path, suffix):
    blue_green_red = np.full((4, 8, 3), (0, 2056, 4095), np.uint16)
    cv2.imwrite(str(path := tmp_path / f"a.{suffix}"), blue_green_red)
    assert read_image(path)[0, 0].tolist() == [255, 128, 0]


def test_a_lying_suffix_and_a_korean_name_do_not_matter(tmp_path):
    (path := tmp_path / "고양이 1.png").write_bytes(jpeg())
    assert read_image(path).shape == (100, 200, 3)


@pytest.mark.parametrize(
    ("orientation", "wanted", "shape"), [(1, (200, 50), (100, 200)), (6, (50, 200), (200, 100))]
)
def test_a_reduced_jpeg_is_still_as_large_as_asked(tmp_path, orientation, wanted, shape):
    path = save_turned(Image.new("RGB", (800, 400)), tmp_path / "a.jpg", orientation)
    assert read_image(path, at_least=wanted).shape[:2] == shape


def png_header(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">II4s", zlib.crc32(header), 0, b"IDAT")
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (jpeg()[:-200], "truncated"),
        (png_header(50_000, 50_000), "limit of 160,000,000 pixels"),
    ],
    ids=["empty", "postscript", "truncated", "huge"],
)
def test_an_unreadable_image_is_named_with_the_cause(tmp_path, content, cause):
    (path := tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(UserError, match=rf"bad\.jpg.*{cause}"):
        read_image(path)
    with pytest.raises(UserError, match=cause):
        measure(content, path)


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("at_least", [None, (50, 30), (20, 10), (1, 1)])
def test_the_fast_way_to_read_a_jpeg_gives_pillows_pixels(tmp_path, mode, at_least):
    noise = np.random.default_rng(0).integers(256, size=(75, 101, 3), dtype=np.uint8)
    Image.fromarray(noise).convert(mode).save(path := tmp_path / "a.jpg")
    with Image.open(path) as image:
        image.draft(None, at_least)
        assert np.array_equal(read_image(path, at_least), np.asarray(image.convert("RGB")))
