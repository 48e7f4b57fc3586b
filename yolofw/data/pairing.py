"""Matching images with label files, in the formats that have one such file an image."""

from collections import Counter
from collections.abc import Iterable, Sequence

from yolofw.data.layout import folder_of, name_of, pair, place
from yolofw.data.reading import Reading


def match_labels(images: Sequence[str], labels: Sequence[str], reading: Reading) -> dict[str, str]:
    """Each labelled image's label file. Doubtful matches are reported."""
    matched: dict[str, str] = {}
    owners: dict[str, str] = {}
    for image, candidates in pair(images, labels).items():
        if len(candidates) > 1:
            # Other YOLO tools read `labels`, whatever else lies about.
            usual = [file for file in candidates if "/labels/" in file]
            candidates = usual if len(usual) == 1 else candidates
        if len(candidates) > 1:
            message = f"its labels may be {candidates[0]} or {candidates[1]}. Move one away"
            reading.report("ambiguous_labels", image, message, fatal=True)
        label = matched[image] = candidates[0]
        if (owner := owners.setdefault(label, image)) != image:
            message = f"it is taken to label both {owner} and {image}"
            apart = place(folder_of(owner)) != place(folder_of(image))
            reading.report("ambiguous_labels", label, message, fatal=apart)
    return matched


def in_labelled_folders(
    images: Sequence[str], matched: Iterable[str], reading: Reading
) -> list[str]:
    """An unlabelled image among labelled ones is background; a folder of them is something else."""
    labelled = {folder_of(image) for image in matched}
    others = Counter(folder for folder in map(folder_of, images) if folder not in labelled)
    for folder, count in others.items():
        message = f"none of its {count:,} images has a label file, so the folder is left out"
        reading.report("unused_images", folder, message)
    return [image for image in images if folder_of(image) in labelled]


def report_orphans(labels: Iterable[str], reading: Reading) -> None:
    for label in labels:
        message = f"there is no image for {name_of(label)}, so its objects are left out"
        reading.report("orphan_labels", label, message)
