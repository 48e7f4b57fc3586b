"""Holding what a converter read against the images. The rules are the same for every format."""

from dataclasses import dataclass

import numpy as np

from yolofw.data.dataset import SPLITS, Problem
from yolofw.data.reading import MAX_OBJECTS_PER_IMAGE, Reading
from yolofw.data.survey import Survey
from yolofw.ops.boxes import area, sizes
from yolofw.structures import Objects, Split

_ROUNDING = 0.015  # pixels by which a box may pass the edge only because of its decimals
_ALWAYS_SLIGHT = 2  # pixels, however small the image


@dataclass(frozen=True)
class Vetted:
    """All images in one pool, and the sound objects."""

    pool: Split
    members: dict[str, np.ndarray]
    """For each split, the indices of its sound images."""
    problems: list[Problem]


def vet(reading: Reading, survey: Survey, max_overshoot: float) -> Vetted:
    problems = [*reading.problems]
    usable = _vet_images(reading, survey, problems)
    rows = reading.rows
    owners = rows["image"].astype(np.int64)
    counts = np.bincount(owners, minlength=len(usable))
    for image in np.flatnonzero(counts > MAX_OBJECTS_PER_IMAGE):
        listed = reading.images[image]
        message = f"{listed.file} has more than the limit of {MAX_OBJECTS_PER_IMAGE:,} objects"
        problems.append(Problem("too_many_objects", str(listed.label_file), message, fatal=True))
        usable[image] = False
    order = np.argsort(owners, kind="stable")
    order = order[usable[owners[order]]]
    rows, owners = rows[order], owners[order]

    with np.errstate(all="ignore"):  # NaN and infinity are among the things looked for
        boxes, sound = _vet_boxes(reading, rows, survey.sizes[owners], max_overshoot, problems)
    counts = np.bincount(owners[sound], minlength=len(usable))
    # An image that lost every object would teach the model that they are background.
    spoiled = np.concatenate([owners[~sound], np.array(reading.spoiled, np.int64)])
    usable[spoiled[counts[spoiled] == 0]] = False

    rows, boxes = rows[sound], boxes[sound].astype(np.float32)
    given = np.isfinite(rows["area"]) & (rows["area"] > 0)
    areas = np.where(given, rows["area"], area(boxes.astype(np.float64)))
    pool = Split(
        np.array([listed.file for listed in reading.images], str),
        survey.sizes,
        np.array([-1 if i.image_id is None else i.image_id for i in reading.images], np.int64),
        np.concatenate([[0], np.cumsum(counts)]),
        Objects.of(boxes, rows["label"], rows["difficult"] > 0, rows["crowd"] > 0, areas),
    )
    _vet_shared_images(reading, pool, usable, problems)
    named = np.array([listed.split or "train" for listed in reading.images], str)
    if strange := set(named.tolist()) - set(SPLITS):
        raise ValueError(f"A converter named the splits {strange}, and not one of {SPLITS}.")
    members = {name: np.flatnonzero(usable & (named == name)) for name in SPLITS}
    return Vetted(pool, members, problems)


def _vet_images(reading: Reading, survey: Survey, problems: list[Problem]) -> np.ndarray:
    """Whether each image can be used."""
    usable = np.ones(len(reading.images), bool)
    first: dict[tuple[str, str | None], int] = {}
    for index, (listed, size) in enumerate(zip(reading.images, survey.sizes.tolist(), strict=True)):
        file, label_file, split, claimed, _ = listed
        if reason := survey.failures.get(index):
            problems.append(Problem("unreadable_image", file, reason, fatal=True))
            usable[index] = False
        elif (earlier := first.setdefault((file, split), index)) != index:
            message = (
                f"it is labelled twice, in {reading.images[earlier].label_file} and {label_file}"
            )
            problems.append(Problem("repeated_image", file, message, fatal=True))
            usable[index] = False
        elif label_file is None:
            problems.append(Problem("no_labels", file, "it has no label file: it is background"))
        elif claimed and list(claimed) != size:
            message = (
                f"it gives the size {claimed[0]:g}x{claimed[1]:g}, but {file} is "
                f"{size[0]}x{size[1]}, which is trusted"
            )
            if transposed := list(claimed) == size[::-1]:
                message += ". Were the boxes drawn without the image's EXIF rotation?"
            problems.append(
                Problem("transposed_size" if transposed else "wrong_size", label_file, message)
            )
    return usable


def _vet_shared_images(
    reading: Reading, pool: Split, usable: np.ndarray, problems: list[Problem]
) -> None:
    """Two splits that give one file different boxes meant two images, of which one is missing."""
    first: dict[str, int] = {}
    for index in np.flatnonzero(usable).tolist():
        file, label_file, *_ = reading.images[index]
        earlier = first.setdefault(file, index)
        if earlier != index and not np.array_equal(
            pool.objects_of(earlier).boxes, pool.objects_of(index).boxes
        ):
            message = (
                f"{reading.images[earlier].label_file} and {label_file} give it different boxes. "
                "Is another image of this name missing?"
            )
            problems.append(Problem("repeated_image", file, message, fatal=True))
            usable[[earlier, index]] = False


def _vet_boxes(
    reading: Reading,
    rows: np.ndarray,
    image_sizes: np.ndarray,
    max_overshoot: float,
    problems: list[Problem],
) -> tuple[np.ndarray, np.ndarray]:
    """The boxes in pixels, clipped, and whether each can be right."""
    limits = np.tile(image_sizes, 2)
    boxes = rows["box"] * (limits if reading.in_fractions else 1)
    sound = np.ones(len(boxes), bool)

    def report(kind: str, found: np.ndarray | np.bool, wording: str, fatal: bool = False) -> None:
        for row in np.flatnonzero(found & sound):
            corners = ", ".join(f"{corner:.6g}" for corner in boxes[row])
            box = f"the box ({corners}) in a {limits[row, 0]}x{limits[row, 1]} image"
            image, line = int(rows["image"][row]), int(rows["line"][row])
            problems.append(reading.row_problem(kind, image, wording.format(box), line, fatal))
        if fatal:
            sound[found] = False

    overshoot = np.maximum(-boxes, boxes - limits)
    too_far = (overshoot > np.maximum(max_overshoot * limits, _ALWAYS_SLIGHT)).any(axis=1)
    report("bad_row", ~np.isfinite(boxes).all(axis=1), "{} is not finite", fatal=True)
    if reading.in_fractions:
        in_pixels = too_far & (rows["box"].max(axis=1, initial=0) >= 2)
        advice = "its values look like pixels, where shares of the image from 0 to 1 belong"
        report("bad_row", in_pixels, advice, fatal=True)
    else:
        far_corner = boxes[:, 2:]
        in_shares = ((far_corner <= 1) & (image_sizes >= 32)).all(axis=1)
        in_shares &= (far_corner % 1 != 0).any(axis=1)
        report("bad_row", in_shares, "{} looks like shares, where pixels belong", fatal=True)
    report("bad_row", (sizes(boxes) < 0).any(axis=1), "{} has a negative side", fatal=True)
    advice = "{} lies too far outside it. If that is meant, raise data.max_overshoot"
    report("box_outside_image", too_far, advice, fatal=True)
    report("clipped_box", (overshoot > _ROUNDING).any(axis=1), "{} is clipped")
    clipped = boxes.clip(0, limits)
    sides = sizes(clipped.astype(np.float32))
    empty = (sides <= 0).any(axis=1)
    report("empty_box", empty, "{} has no area, and is not trained on")
    speck = ~empty & (sides <= 1).all(axis=1)
    report("tiny_box", speck, "{} is one pixel or less: a stray click?")
    return clipped, sound
