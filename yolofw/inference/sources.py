"""From what a user names (files, folders, globs, cameras) to a stream of frames."""

import glob
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, Literal

import cv2
import numpy as np

from yolofw.data.images import IMAGE_SUFFIXES, read_image
from yolofw.errors import UserError

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".ts"),
    *(".wmv", ".flv", ".3gp", ".ogv"),
)
_USUAL_FPS = 30.0


@dataclass(frozen=True)
class Source:
    location: str
    """A path as the user gave it, or a camera's number."""
    kind: Literal["image", "video", "camera"]
    name: PurePath
    """Where its results go, below the output folder. No two are alike but for case or suffix."""


@dataclass(frozen=True, eq=False)
class Frame:
    source: Source
    image: np.ndarray
    number: int | None = None
    """Its place in a video, from 0."""
    fps: float = _USUAL_FPS


def find_sources(arguments: Sequence[str], skip: Path | None = None) -> list[Source]:
    """Each image, video and camera once, in order. Folders and globs leave out `skip`."""
    sources, seen, names = [], set(), _UniqueNames()
    for argument in arguments:
        if argument.isdecimal() and len(argument) <= 3 and not os.path.lexists(argument):
            sources.append(Source(argument, "camera", names.claim(Path(f"camera{argument}.mp4"))))
            continue
        for path, name in _files(argument, skip and skip.resolve()):
            if (place := os.path.abspath(path)) not in seen:  # noqa: PTH100
                seen.add(place)
                video = path.suffix.lower() in VIDEO_SUFFIXES
                sources.append(Source(str(path), "video" if video else "image", names.claim(name)))
    return sources


def read_frames(source: Source) -> Iterator[Frame]:
    """Raises UserError where a source cannot be read, or breaks off."""
    if source.kind == "image":
        yield Frame(source, read_image(source.location))
        return
    capture = _open(source)
    try:
        fps = capture.get(cv2.CAP_PROP_FPS)
        fps = fps if 0 < fps <= 1000 else _USUAL_FPS
        promised, reached = capture.get(cv2.CAP_PROP_FRAME_COUNT), 0.0
        for number in itertools.count():
            read, pixels = capture.read()
            if not read:
                break
            # By the clock too, since the count is a guess where the frame rate varies.
            reached = 1 + max(number, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 * fps)
            yield Frame(source, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), number, fps)
    finally:
        capture.release()
    if source.kind == "camera":
        raise UserError(f"Camera {source.location} gave {number} frames, and then no more.")
    if number == 0:
        raise UserError(f"Cannot read the video {source.location}: it is damaged, or no video.")
    if reached < 0.9 * promised - 1:
        raise UserError(
            f"The video {source.location} breaks off at frame {number} of {promised:g}."
        )


def count_frames(sources: Sequence[Source], most: int | None) -> int | None:
    """How many frames there should be, at `most` from each source. A camera has no end."""
    if any(source.kind == "camera" for source in sources):
        return None
    counts = (
        1 if source.kind == "image" else max(0, int(_open(source).get(cv2.CAP_PROP_FRAME_COUNT)))
        for source in sources
    )
    return sum(min(count, most or count) for count in counts)


def _open(source: Source) -> cv2.VideoCapture:
    if source.kind == "camera":
        capture = cv2.VideoCapture(int(source.location))
        if not capture.isOpened():
            raise UserError(f"Cannot open camera {source.location}. Is it plugged in, and free?")
        return capture
    return cv2.VideoCapture(ffmpeg_path(Path(source.location)), cv2.CAP_FFMPEG)


def ffmpeg_path(path: Path) -> Any:
    """Absolute, or a name's start could pass for a protocol; bytes, or a bad one crashes OpenCV."""
    return os.fsencode(path.absolute())


def _files(argument: str, skip: Path | None) -> list[tuple[Path, Path]]:
    """The files that one argument stands for, each with its path below what was named."""
    path = Path(argument).expanduser()
    if os.path.lexists(path) and not path.is_dir():
        return [(path, Path(path.name))]
    if path.is_dir():
        base, found = path, _walk(path)
    elif "://" in argument:
        raise UserError(f"{argument} is an address, and predict reads only files. Download it.")
    elif glob.escape(argument) != argument:  # the shell has not expanded it, as on Windows
        base = next(up for up in path.parents if glob.escape(str(up)) == str(up) or up.is_dir())
        matches = glob.glob(str(path.relative_to(base)), root_dir=base, recursive=True)  # noqa: PTH207
        found = (file for match in sorted(matches) for file in _walk(base / match))
    else:
        raise UserError(f"There is no file or folder at {argument}.")
    files = [file for file in found if file.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES]
    if not files:
        raise UserError(f"Found no images and no videos in {argument}.")
    # If all lie in the output folder, they are inputs there and not results among the inputs.
    others = [file for file in files if not (skip and file.parent.resolve().is_relative_to(skip))]
    return [(file, file.relative_to(base)) for file in others or files]


def _walk(path: Path) -> Iterator[Path]:
    """Hidden files and macOS's leftovers are left out, and links to folders are not followed."""
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        linked_folder = child.is_symlink() and child.is_dir()
        if not (child.name.startswith((".", "__MACOSX")) or linked_folder):
            yield from _walk(child)


class _UniqueNames:
    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def claim(self, name: Path) -> PurePath:
        """`name`, numbered if need be: a.jpg and A.png would share one label file."""
        wanted = name = Path(*(part for part in name.parts if part != ".."))
        while self._key(name) in self._uses:
            self._uses[self._key(wanted)] += 1
            name = wanted.with_stem(f"{wanted.stem}_{self._uses[self._key(wanted)]}")
        self._uses[self._key(name)] = 1
        return name

    @staticmethod
    def _key(name: Path) -> str:
        return str(name.with_suffix("")).casefold()
