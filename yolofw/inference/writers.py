"""Where predictions go. A writer is a context manager that gives a function to call per frame."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from yolofw.errors import UserError
from yolofw.files import atomic_file
from yolofw.inference.sources import Frame, Source, ffmpeg_path
from yolofw.manifest import Manifest
from yolofw.metrics.coco_results import coco_results
from yolofw.ops.boxes import to_centred
from yolofw.structures import Detections

Write = Callable[[Frame, Detections], None]


def check_output_folder(out: Path, sources: Sequence[Source]) -> None:
    """Refuse a folder in which results could replace an input, or the labels beside it."""
    names = {source.name.parent for source in sources}
    folders = {out.resolve()} | {(out / name).resolve() for name in names}
    for source in sources:
        path = Path(source.location)
        places = path.parent.resolve() / path.name, path.resolve()  # a link, and its target
        if source.kind != "camera" and any(folders.intersection(p.parents) for p in places):
            raise UserError(
                f"{path} lies in the output folder, where results could overwrite it. "
                f"Give --out a folder of its own, such as {out / 'predictions'}"
            )


@contextmanager
def summary_lines() -> Iterator[Write]:
    """A line for each frame on standard output, such as `street.jpg: 3 car, 1 person`."""

    def write(frame: Frame, found: Detections) -> None:
        counts = ", ".join(f"{n} {name}" for name, n in Counter(found.names).most_common())
        place = "" if frame.number is None else f" frame {frame.number}"
        print(f"{_printable(frame.source.location)}{place}: {counts or 'nothing'}", flush=True)

    yield write


@contextmanager
def json_records(send: Callable[[str], object]) -> Iterator[Write]:
    with _json_array(send) as append:
        yield lambda frame, found: append(_origin(frame) | {"detections": found.to_json()})


@contextmanager
def json_file(out: Path) -> Iterator[Write]:
    with _text_file(out / "predictions.json") as send, json_records(send) as write:
        yield write


@contextmanager
def coco_file(out: Path, sources: Sequence[Source], manifest: Manifest) -> Iterator[Write]:
    """An image's id is its name if all are numbered, as COCO's are; else frames count from 1."""
    stems = [Path(source.location).stem for source in sources if source.kind == "image"]
    numbered = len({int(stem) for stem in stems if stem.isdecimal()}) == len(sources)
    count = 0

    def write(frame: Frame, found: Detections) -> None:
        nonlocal count
        count += 1
        image_id = int(Path(frame.source.location).stem) if numbered else count
        for record in coco_results([image_id], [found], manifest.category_ids):
            append(record | _origin(frame))

    with _text_file(out / "coco_results.json") as send, _json_array(send) as append:
        yield write


@contextmanager
def yolo_labels(out: Path, class_names: Sequence[str]) -> Iterator[Write]:
    """Five columns and no score, so that they can be trained on."""

    def write(frame: Frame, found: Detections) -> None:
        name = frame.source.name
        name = name.with_suffix(".txt") if frame.number is None else name / f"{frame.number:06}.txt"
        boxes = to_centred(found.boxes / np.tile(frame.image.shape[1::-1], 2))
        rows = np.column_stack([found.labels, boxes])
        np.savetxt(_prepared(out / "labels" / name), rows, "%d %.6f %.6f %.6f %.6f")

    _prepared(out / "classes.txt").write_text("".join(f"{n}\n" for n in class_names), "utf-8")
    yield write


@contextmanager
def drawn(out: Path) -> Iterator[Write]:
    """A JPEG or PNG for each image, and an MP4 without sound for each video."""
    video: cv2.VideoWriter
    size = (0, 0)

    def write(frame: Frame, found: Detections) -> None:
        nonlocal video, size
        picture, path = found.draw(), out / frame.source.name
        if frame.number is None:
            usual = path.suffix.lower() in (".jpg", ".jpeg", ".png")
            path = _prepared(path if usual else path.with_suffix(".jpg"))
            picture.save(path, quality=90, compress_level=1)
            return
        if frame.number == 0:
            open_video.close()
            size = picture.size
            video = _start_video(_prepared(path.with_suffix(".mp4")), frame.fps, size)
            open_video.callback(video.release)
        # A stream may change its size, and OpenCV would drop such frames in silence.
        video.write(cv2.cvtColor(np.asarray(picture.resize(size)), cv2.COLOR_RGB2BGR))

    with ExitStack() as open_video:
        yield write


def _start_video(path: Path, fps: float, size: tuple[int, int]) -> cv2.VideoWriter:
    codec = cv2.VideoWriter.fourcc(*"mp4v")  # OpenCV's wheels have no H.264 encoder
    video = cv2.VideoWriter(ffmpeg_path(path), cv2.CAP_FFMPEG, codec, fps, size)
    if not video.isOpened():
        raise UserError(f"Cannot write {path}, a video of {size[0]}×{size[1]} pixels.")
    return video


def _prepared(path: Path) -> Path:
    """With its folder made, and no old file: that might be a link to an input."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path


def _origin(frame: Frame) -> dict[str, Any]:
    number = {} if frame.number is None else {"frame": frame.number}
    return {"source": _printable(frame.source.location), **number}


def _printable(location: str) -> str:
    """A file's name need not be valid Unicode."""
    return location.encode(errors="backslashreplace").decode()


@contextmanager
def _text_file(path: Path) -> Iterator[Callable[[str], object]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as file:
        yield lambda text: file.write(text.encode())


@contextmanager
def _json_array(send: Callable[[str], object]) -> Iterator[Callable[[Any], None]]:
    """One JSON array, sent a record at a time."""
    separator = "\n"

    def append(record: Any) -> None:
        nonlocal separator
        send(separator + json.dumps(record, ensure_ascii=False, allow_nan=False))
        separator = ",\n"

    send("[")
    try:
        yield append
    finally:
        send("\n]\n")
