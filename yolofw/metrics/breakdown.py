"""What kinds of mistake a detector makes: the YOLOv1 paper's shares, TIDE's gains, confusion."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from yolofw.metrics.matching import Outcomes, claim_greedily, match_coco
from yolofw.metrics.precision import Curves, mean_of_defined, plain, share
from yolofw.metrics.scene import NEGLIGIBLE_OVERLAP, Scene, place_in_group
from yolofw.structures import Detections, Split

SHARES = ("correct", "localisation", "similar", "other", "background")
TIDE_KINDS = ("classification", "localisation", "both", "duplicate", "background", "missed")

FOREGROUND_IOU = 0.5
CONFUSION_SCORE = 0.25
TIDE_MAX_DETECTIONS = 100
"""For each image, over all classes."""
_TIDE_RECALLS = np.arange(101) / 100

# Hoiem et al.'s sets for PASCAL VOC, with COCO's spellings of the same classes.
_SIMILAR_CLASSES = (
    {"aeroplane", "airplane", "bicycle", "boat", "bus", "car", "motorbike", "motorcycle", "train"},
    {"bird", "cat", "cow", "dog", "horse", "person", "sheep"},
    {"chair", "diningtable", "dining table", "sofa", "couch"},
    {"aeroplane", "airplane", "bird"},
)


def break_down(
    split: Split, detections: Sequence[Detections], class_names: Sequence[str]
) -> dict[str, Any]:
    """`{shares: {kind: share of the top detections}, tide: {kind: AP50 gained by its repair}}`."""
    scene = Scene(split, detections, len(class_names))
    matches = match_coco(scene)
    return name_kinds(shares(scene, matches, class_names), tide_gains(scene, matches))


def name_kinds(top_shares: np.ndarray, gains: np.ndarray) -> dict[str, Any]:
    return {
        "shares": dict(zip(SHARES, map(plain, top_shares), strict=True)),
        "tide": dict(zip(TIDE_KINDS, map(plain, gains), strict=True)),
    }


def shares(scene: Scene, matches: Outcomes, class_names: Sequence[str]) -> np.ndarray:
    """Each of `SHARES` among a class's top n detections, for n objects, averaged over classes."""
    pairs = scene.pairs[~scene.objects.crowd[scene.pairs.objects]]
    pairs = pairs[pairs.overlaps > NEGLIGIBLE_OVERLAP]
    sets = np.array([[name.lower() in each for each in _SIMILAR_CLASSES] for name in class_names])
    similar = sets[scene.labels[pairs.detections]] & sets[scene.objects.labels[pairs.objects]]

    kinds = np.full(len(scene), SHARES.index("background"))  # later lines overrule earlier ones
    kinds[pairs.detections] = SHARES.index("other")
    kinds[pairs.detections[similar.any(axis=1)]] = SHARES.index("similar")
    kinds[pairs.detections[scene.same_class(pairs)]] = SHARES.index("localisation")
    kinds[matches.hit[0]] = SHARES.index("correct")

    counts = np.array(
        [
            np.bincount(kinds[ranking[matches.counted[0, ranking]][:n]], minlength=len(SHARES))
            for ranking, n in zip(
                scene.rankings, scene.count_objects(matches.wanted[0]), strict=True
            )
        ]
    )
    return mean_of_defined(share(counts, counts.sum(axis=1, keepdims=True)), axis=0)


def tide_gains(scene: Scene, matches: Outcomes) -> np.ndarray:
    """For each of `TIDE_KINDS`, the AP50 gained by repairing it alone (Bolya et al., 2020)."""
    kept = place_in_group(scene.images) < TIDE_MAX_DETECTIONS
    hit, counted, wanted = matches.hit[0] & kept, matches.counted[0] & kept, matches.wanted[0]
    if not wanted.any():
        return np.full(len(TIDE_KINDS), np.nan)
    errors, aims = _tide_errors(scene, kept & ~hit)

    # Of the errors that aim at an object nobody found, the best can be repaired into a hit.
    found = np.isin(np.arange(len(wanted)), matches.claimed[hit])
    aiming = np.flatnonzero(aims >= 0)
    repairable = np.zeros(len(scene), bool)
    repairable[aiming] = ~found[aims[aiming]] & (place_in_group(aims[aiming]) == 0)
    missed = wanted & ~found
    missed[aims[aiming]] = False

    # tidecv ranks a repaired result's errors ahead of the hits that they tie with.
    order = np.argsort(hit, kind="stable")
    after = []
    for kind in TIDE_KINDS[:-1]:
        repaired = errors[kind] & repairable
        labels = np.where(repaired, scene.objects.labels[aims], scene.labels)
        left = counted & ~errors[kind] | repaired
        after.append(_tide_ap(scene, order[left[order]], labels, hit | repaired, wanted))
    after.append(_tide_ap(scene, order[counted[order]], scene.labels, hit, wanted & ~missed))
    before = _tide_ap(scene, np.flatnonzero(counted), scene.labels, hit, wanted)
    return np.maximum(np.array(after) - before, 0)


def _tide_errors(scene: Scene, wrong: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Flags for each kind of wrong detection, and the object that it aims at, or -1."""
    pairs = scene.pairs[wrong[scene.pairs.detections] & ~scene.objects.crowd[scene.pairs.objects]]
    same_class = scene.same_class(pairs)
    own, own_iou = pairs[same_class].closest(len(scene))
    other, other_iou = pairs[~same_class].closest(len(scene))
    tests = {  # the first that applies
        "localisation": (own_iou >= NEGLIGIBLE_OVERLAP) & (own_iou <= FOREGROUND_IOU),
        "classification": other_iou >= FOREGROUND_IOU,
        "duplicate": own_iou >= FOREGROUND_IOU,
        "background": other_iou <= NEGLIGIBLE_OVERLAP,
        "both": wrong,
    }
    first = np.argmax(list(tests.values()), axis=0)
    errors = {kind: wrong & (first == place) for place, kind in enumerate(tests)}
    return errors, np.select([errors["localisation"], errors["classification"]], [own, other], -1)


def _tide_ap(
    scene: Scene, rows: np.ndarray, labels: np.ndarray, hit: np.ndarray, wanted: np.ndarray
) -> float:
    """AP50 as tidecv takes it: a class with detections and no objects counts as 0."""
    areas = [
        Curves.of(hit[None, ranking], np.ones((1, len(ranking)), bool), objects[None])
        .sampled_area(_TIDE_RECALLS)
        .item()
        for ranking, objects in zip(
            scene.rank(rows, labels), scene.count_objects(wanted), strict=True
        )
        if objects or len(ranking)
    ]
    return float(mean_of_defined(np.nan_to_num(areas)))


def confusion(scene: Scene, classes: np.ndarray) -> np.ndarray:
    """Counts by [labelled as, detected as]: each of `classes`, any other class, and nothing."""
    objects = scene.objects
    sure = scene.scores >= CONFUSION_SCORE
    pairs = scene.pairs[sure[scene.pairs.detections] & (scene.pairs.overlaps >= FOREGROUND_IOU)]
    players, claims = claim_greedily(
        pairs, scene.images, np.array([FOREGROUND_IOU]), ~objects.crowd[None], objects.crowd
    )
    claimed = np.full(len(scene), -1)
    claimed[players] = claims[0]
    counted = sure & ~np.append(objects.crowd, False)[claimed]
    unseen = ~objects.crowd & ~np.isin(np.arange(len(objects)), claimed)

    place_of, nothing = np.full(scene.num_classes, len(classes)), len(classes) + 1
    place_of[classes] = np.arange(len(classes))
    labelled_as = np.append(place_of[objects.labels], nothing)[claimed]
    counts = np.zeros((nothing + 1, nothing + 1), np.int64)
    np.add.at(counts, (labelled_as[counted], place_of[scene.labels[counted]]), 1)
    np.add.at(counts, (place_of[objects.labels[unseen]], nothing), 1)
    return counts
