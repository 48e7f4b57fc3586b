"""Choosing from a dataset: which images make each split, and which classes count."""

from dataclasses import replace

import numpy as np
import xxhash

from yolofw.data.dataset import SPLITS
from yolofw.data.options import DataOptions
from yolofw.data.reading import tidy_name
from yolofw.errors import UserError, suggest
from yolofw.structures import Split


def regroup(members: dict[str, np.ndarray], options: DataOptions) -> dict[str, np.ndarray]:
    """Each split's images, as `data.splits` puts them together."""
    if options.splits is None:
        return members
    regrouped = {name: np.zeros(0, np.int64) for name in SPLITS}
    for name, parts in options.splits.items():
        for part in dict.fromkeys(parts):
            if not len(members[part]):
                raise UserError(f"data.splits names '{part}', but the dataset has no such split.")
            regrouped[name] = np.concatenate([regrouped[name], members[part]])
    return regrouped


def hold_out(
    members: dict[str, np.ndarray], digests: np.ndarray, options: DataOptions
) -> dict[str, np.ndarray]:
    """Fill an empty val or test split from the training images.

    An image's lot is drawn from its own bytes and the seed alone. So it stays in its split when
    others are added or it is renamed, and its copies go where it goes.
    """
    members = dict(members)
    for name, share, sign in (("val", options.val_share, 1), ("test", options.test_share, -1)):
        train = members["train"]
        if len(members[name]) or not share or not len(train):
            continue
        stored = (digest.to_bytes(8, "little") for digest in digests[train].tolist())
        lots = np.array([xxhash.xxh3_64_intdigest(d, options.split_seed) / 2**64 for d in stored])
        lots = lots if sign > 0 else 1 - lots  # from opposite ends, so neither moves the other
        # In a handful of images, at least one is held out and at least one stays.
        held = ((lots < share) | (lots == lots.min())) & (lots < lots.max())
        members["train"], members[name] = train[~held], train[held]
    return members


def take(pool: Split, images: np.ndarray) -> Split:
    """Some of a pool's images. They keep their ids if each has one of its own."""
    counts = np.diff(pool.offsets)[images]
    offsets = np.concatenate([[0], np.cumsum(counts)])
    rows = np.repeat(pool.offsets[images] - offsets[:-1], counts) + np.arange(offsets[-1])
    ids = pool.image_ids[images]
    if (ids < 0).any() or len(np.unique(ids)) < len(ids):
        ids = np.arange(1, len(images) + 1)
    return Split(pool.files[images], pool.sizes[images], ids, offsets, pool.objects[rows])


def class_groups(names: list[str], options: DataOptions) -> dict[str, list[str]]:
    """Each class that `data.classes` asks for, and the dataset's classes that make it up."""
    wanted = names if options.classes is None else options.classes
    items = wanted.items() if isinstance(wanted, dict) else ((name, name) for name in wanted)
    groups: dict[str, list[str]] = {}
    unused = set(names)
    for new, parts in items:
        for part in map(str, parts if isinstance(parts, list) else [parts]):
            if part not in unused:
                fault = (
                    " twice." if part in names else f", which is no class. {suggest(part, names)}"
                )
                raise UserError(f"data.classes names '{part}'{fault}")
            unused.remove(part)
            groups.setdefault(tidy_name(str(new)), []).append(part)
    if names and (not groups or "" in groups):
        raise UserError("data.classes needs at least one class, and each needs a name.")
    return groups


def relabel(pool: Split, labels: dict[str, int], groups: dict[str, list[str]]) -> Split:
    """With each object labelled by its group, and without the objects of other classes."""
    table = np.full(len(labels), -1)
    for label, parts in enumerate(groups.values()):
        table[[labels[part] for part in parts]] = label
    objects = replace(pool.objects, labels=table[pool.objects.labels])
    kept = objects.labels >= 0
    offsets = np.concatenate([[0], np.cumsum(kept)])[pool.offsets]
    return replace(pool, offsets=offsets, objects=objects[kept])
