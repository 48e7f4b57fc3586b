"""From a path or a name to a dataset."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from yolofw.data.check import split_counts
from yolofw.data.dataset import Dataset, Problem, tally
from yolofw.data.downloads import fetch_named
from yolofw.data.formats import read_labels, recognise
from yolofw.data.options import DataOptions
from yolofw.data.selection import class_groups, hold_out, regroup, relabel, take
from yolofw.data.source import Source
from yolofw.data.survey import survey
from yolofw.data.vetting import vet
from yolofw.errors import UserError
from yolofw.structures import Split

_PROBLEMS_SHOWN = 100

logger = logging.getLogger(__name__)


def open_dataset(options: DataOptions, *, for_training: bool = False) -> Dataset:
    """A dataset to train or evaluate on, or a `UserError` that lists all that is wrong with it.

    `for_training` makes sure of a train and a val split. It moves no image between splits.
    """
    dataset = read_sound_dataset(options)
    for name, digests in dataset.digests.items():
        trained_on = dataset.digests.get("train", digests[:0])
        if name != "train" and (shared := np.isin(digests, trained_on).sum()):
            logger.warning("%d %s images are also trained on, which flatters scores.", shared, name)
    if "train" in dataset.splits and "val" not in dataset.splits:
        logger.warning("There is no image to hold out, so the training image is also validated on.")
        dataset = _with_splits(dataset, {name: name for name in dataset.splits} | {"val": "train"})
    return _trainable(dataset) if for_training else dataset


def read_sound_dataset(options: DataOptions) -> Dataset:
    """`read_dataset`, refusing fatal problems unless they are skipped, and logging the counts."""
    dataset = read_dataset(options)
    fatal = [problem for problem in dataset.problems if problem.fatal]
    if fatal and not (options.skip_problems and dataset.splits):
        raise UserError(_refusal(fatal, can_skip=bool(dataset.splits)))
    for name, split in dataset.splits.items():
        logger.info("%s: %s", name, _contents(split))
    if fatal:
        logger.warning("Skipped, as asked (%s).", tally(fatal))
    if notes := tally(problem for problem in dataset.problems if not problem.fatal):
        logger.warning("Worth a look (%s): `yolofw data check` lists them.", notes)
    return dataset


def read_dataset(options: DataOptions) -> Dataset:
    """All that can be read. What cannot is left out, and is among the dataset's `problems`."""
    if options.path is None:
        options = fetch_named(options)
    images = Path(options.images).expanduser() if options.images else None
    source = Source(Path(str(options.path)).expanduser(), images)
    format_name = options.format or recognise(source)
    reading = read_labels(source, format_name)
    where = source.entry or source.root
    if not reading.images and not source.images:
        raise UserError(
            f"{where} holds {format_name} labels but no images. If they are elsewhere, name their "
            "folder in data.images (for a tool: --images)."
            + "".join(f"\n  {p}" for p in reading.problems if p.kind == "missing_split")
        )
    found = survey([listed.file for listed in reading.images], where)
    vetted = vet(reading, found, options.max_overshoot)
    problems = vetted.problems
    if not (reading.labels and reading.images) and not any(each.fatal for each in problems):
        raise UserError(f"Read as {format_name}, {where} has no labelled object in any image.")

    names = sorted(reading.labels) if reading.sort_classes else list(reading.labels)
    groups = class_groups(names, options)
    pool = relabel(vetted.pool, reading.labels, groups)
    given = regroup(vetted.members, options)
    members = hold_out(given, found.digests, options)
    members = {name: images for name, images in members.items() if len(images)}
    for name in members:
        if not len(given[name]):
            message = "There is no %s split, so %d images are held out (data.split_seed=%d)."
            logger.info(message, name, len(members[name]), options.split_seed)
        elif all(reading.images[image].label_file is None for image in given[name]):
            message = f"no image of the {name} split has a label file. Are the labels elsewhere?"
            problems.append(Problem("unlabelled_split", where, message, fatal=name != "test"))
    ids = [reading.category_ids.get(parts[0]) for parts in groups.values() if len(parts) == 1]
    return Dataset(
        format_name,
        tuple(groups),
        tuple(ids) if len(set(ids) - {None}) == len(groups) else None,  # type: ignore[arg-type]
        {name: take(pool, images) for name, images in members.items()},
        tuple(sorted(problems, key=lambda p: (not p.fatal, p.file, p.line or 0))),
        {name: found.digests[images] for name, images in members.items()},
    )


def _refusal(fatal: list[Problem], can_skip: bool) -> str:
    lines = [f"The dataset cannot be used as it is ({tally(fatal)}):"]
    lines += [f"  {problem}" for problem in fatal[:_PROBLEMS_SHOWN]]
    if (more := len(fatal) - _PROBLEMS_SHOWN) > 0:
        lines.append(f"  and {more:,} more, which `yolofw data check DATA --json` lists.")
    if can_skip:
        lines.append(
            "Mend these, or leave them out with data.skip_problems=true "
            "(for a tool: --skip-problems)."
        )
    return "\n".join(lines)


def _contents(split: Split) -> str:
    counts = split_counts(split)
    kinds = ["images", "boxes", *filter(counts.get, ["background", "difficult", "crowd"])]
    return ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds)


def _trainable(dataset: Dataset) -> Dataset:
    if "train" not in dataset.splits:
        name = next(iter(dataset.splits))
        raise UserError(
            f"The dataset has no train split, only {' and '.join(dataset.splits)}. To train on "
            f"most of {name} and validate on the rest, add 'data.splits={{train:[{name}]}}'."
        )
    if not len(dataset.splits["train"].objects):
        raise UserError("The train split has no object to learn from. See `yolofw data check`.")
    if "test" in dataset.splits and not len(dataset.splits["test"].objects):
        logger.info("The test split has no objects, so it is not scored.")
        return _with_splits(dataset, {"train": "train", "val": "val"})
    return dataset


def _with_splits(dataset: Dataset, sources: dict[str, str]) -> Dataset:
    splits = {name: dataset.splits[source] for name, source in sources.items()}
    digests = {name: dataset.digests[source] for name, source in sources.items()}
    return replace(dataset, splits=splits, digests=digests)
