"""The one decoder. Checking, training and predicting all see an image as it is read here."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from yolofw.errors import UserError

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".tif", ".tiff", ".webp"),
    *(".avif", ".gif", ".jp2", ".pbm", ".pgm", ".ppm"),
)
MAX_PIXELS = 160_000_000
MAX_IMAGE_BYTES = 1 << 30

# Content picks the decoder, whatever the suffix says; but never one that starts a program (EPS).
_DECODERS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)


class UnreadableImageError(UserError):
    def __init__(self, path: object, reason: str) -> None:
        super().__init__(path, reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"Cannot read the image {self.args[0]}: {self.reason}."


def read_image(path: str | os.PathLike[str], at_least: tuple[int, int] | None = None) -> np.ndarray:
    """An image file as RGB uint8 [H, W, 3], turned upright as its EXIF data says.

    Given `at_least` (width, height), a JPEG may come back at a half, a quarter or an eighth of its
    size, which is much faster, but never smaller than that.
    """
    with _blaming(path):
        content = image_bytes(path)
        image = open_image(content)
        if image.format in ("JPEG", "MPO"):
            return _read_jpeg(content, image, at_least)
        if image.mode == "RGB" and any(";16" in str(tile.args) for tile in image.tile):
            return from_pil(_deep_colour(content, image))
        return from_pil(image)


def from_pil(image: Image.Image) -> np.ndarray:
    """A PIL image as `read_image` would give it. What is transparent lies on white."""
    image.load()  # first, because loading a TIFF turns it upright and drops the tag
    turn = _UPRIGHT.get(orientation(image))
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_to_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode != "RGB":
        image = image.convert("RGB")
    return np.array(image if turn is None else image.transpose(turn))


def measure(content: bytes, path: object) -> tuple[int, int]:
    """The width and height that `read_image` gives, after making sure that the image decodes."""
    with _blaming(path):
        image = open_image(content)
        size = image.size
        reduced = image.draft(None, (1, 1))
        image.load()
        width, height = size if reduced else image.size
        return (height, width) if orientation(image) in _SIDEWAYS else (width, height)


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, where 1 is upright."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError, OSError):
        return 1  # viewers, too, show an image with damaged EXIF data as it is stored


def image_bytes(path: str | os.PathLike[str]) -> bytes:
    with _blaming(path), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        if os.fstat(file.fileno()).st_size > MAX_IMAGE_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_IMAGE_BYTES >> 20:,} MB")
        return file.readall()


def open_image(content: bytes) -> ImageFile.ImageFile:
    """An image of which only the header has been read."""
    image = Image.open(io.BytesIO(content), formats=_DECODERS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    return image


def _read_jpeg(content: bytes, image: Image.Image, at_least: tuple[int, int] | None) -> np.ndarray:
    """OpenCV gives the same pixels as Pillow, straight into an array, in a third of the time."""
    import cv2

    full_side, turn = max(image.size), orientation(image)
    if at_least:
        width, height = (max(1, int(side)) for side in at_least)
        image.draft(None, (height, width) if turn in _SIDEWAYS else (width, height))
    if image.mode in ("RGB", "L") and turn not in _UPRIGHT:
        reductions = {
            2: cv2.IMREAD_REDUCED_GRAYSCALE_2,  # these flags hold the scale alone
            4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
            8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
        }
        reduction = reductions.get(round(full_side / max(image.size)), 0)
        flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION | reduction
        if (pixels := cv2.imdecode(np.frombuffer(content, np.uint8), flags)) is not None:
            return pixels
    return from_pil(image)  # which also says what is wrong with a damaged file


def _deep_colour(content: bytes, image: Image.Image) -> Image.Image:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data nearly black."""
    import cv2

    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH  # OpenCV turns the image upright itself
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    return image if pixels is None else Image.fromarray(_to_eight_bits(pixels))


def _to_eight_bits(pixels: np.ndarray) -> np.ndarray:
    """White is the top of the smallest usual range that holds the brightest pixel."""
    values = np.nan_to_num(pixels.astype(np.float32), posinf=0).clip(min=0)
    brightest = float(values.max())
    whites = [*([1] if pixels.dtype.kind == "f" else []), 255, 1023, 4095, 16383, 65535]
    white = next((white for white in whites if brightest <= white), brightest)
    return (values * (255 / white)).round().astype(np.uint8)


@contextmanager
def _blaming(path: object) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except UnidentifiedImageError:
        raise UnreadableImageError(path, "it is damaged, or not an image") from None
    except Image.DecompressionBombError:
        reason = f"it has more than the limit of {MAX_PIXELS:,} pixels. Cut it into tiles"
        raise UnreadableImageError(path, reason) from None
    except Exception as error:  # on damaged files, decoders raise errors of every kind
        raise UnreadableImageError(path, getattr(error, "strerror", "") or str(error)) from error
