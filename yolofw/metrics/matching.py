"""Which detections are right, by COCO's rules and by PASCAL VOC's."""

from dataclasses import dataclass

import numpy as np

from yolofw.metrics.scene import Pairs, Scene, place_in_group
from yolofw.ops.boxes import area

COCO_IOUS = np.linspace(0.5, 0.95, 10)
COCO_MAX_DETECTIONS = 100
"""For each image and class."""
ANY_SIZE = (0.0, 1e10)


@dataclass(frozen=True)
class Outcomes:
    """The outcome under several rules at once (IoU thresholds, object sizes), a row each."""

    hit: np.ndarray
    """[rules, detections] true positives."""
    counted: np.ndarray
    """[rules, detections] true and false positives. The others are ignored."""
    wanted: np.ndarray
    """[rules, objects] the objects that recall is measured on."""
    claimed: np.ndarray
    """[detections] the object that each took under the first rule, or -1."""


def claim_greedily(
    pairs: Pairs, contests: np.ndarray, ious: np.ndarray, wanted: np.ndarray, crowd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """In turn each detection takes the free object it overlaps most, a wanted one if it can.

    Returns the [D] detections that had a choice, and the [rules, D] objects they took, or -1.
    Contests share no objects, so turn n is played in all of them at once: the loop is as long as
    the longest contest, whatever the number of images.
    """
    players, player_of_pair = np.unique(pairs.detections, return_inverse=True)
    turn_of_pair = place_in_group(contests[players])[player_of_pair]
    # Of a detection's pairs the last is its favourite, which is also how pycocotools breaks ties.
    order = np.lexsort((pairs.objects, pairs.overlaps, player_of_pair, turn_of_pair))
    claims = np.full((len(ious), len(players)), -1, np.int32)
    free = np.ones_like(wanted)
    turns = np.split(order, np.flatnonzero(np.diff(turn_of_pair[order])) + 1) if len(order) else []
    for turn in turns:
        objects, player = pairs.objects[turn], player_of_pair[turn]
        possible = (pairs.overlaps[turn] >= ious[:, None]) & free[:, objects]
        preference = np.arange(len(turn)) + len(turn) * wanted[:, objects]
        starts = np.flatnonzero(np.diff(player, prepend=-1))
        choice = np.maximum.reduceat(np.where(possible, preference, -1), starts, axis=1)
        rules, takers = np.nonzero(choice >= 0)
        taken = objects[choice[rules, takers] % len(turn)]
        claims[rules, player[starts[takers]]] = taken
        free[rules, taken] = crowd[taken]  # a crowd is never used up
    return players, claims


def match_coco(
    scene: Scene,
    sizes: tuple[tuple[float, float], ...] = (ANY_SIZE,),
    max_detections: int = COCO_MAX_DETECTIONS,
) -> Outcomes:
    """A row for each range of areas in `sizes`, and within it for each of `COCO_IOUS`."""
    smallest, largest = np.array(sizes).T[..., None]

    def in_range(areas: np.ndarray) -> np.ndarray:
        return ((areas >= smallest) & (areas <= largest)).repeat(len(COCO_IOUS), axis=0)

    within_cap = place_in_group(scene.contests) < max_detections
    wanted = in_range(scene.objects.areas) & ~scene.objects.crowd
    pairs = scene.pairs[scene.pairs.overlaps >= COCO_IOUS[0]]
    pairs = pairs[scene.same_class(pairs) & within_cap[pairs.detections]]
    ious = np.tile(COCO_IOUS, len(sizes))
    players, claims = claim_greedily(pairs, scene.contests, ious, wanted, scene.objects.crowd)

    counted = in_range(area(scene.boxes)) & within_cap
    hit = np.zeros_like(counted)
    hit[:, players] = (claims >= 0) & np.take_along_axis(wanted, claims, axis=1)
    counted[:, players] = np.where(claims >= 0, hit[:, players], counted[:, players])
    claimed = np.full(len(scene), -1)
    claimed[players] = claims[0]
    return Outcomes(hit, counted, wanted, claimed)


def match_voc(scene: Scene, iou: float = 0.5) -> Outcomes:
    """One row. A detection has no second choice: if its closest object is taken, it is wrong."""
    objects = scene.objects
    pairs = scene.pairs[scene.same_class(scene.pairs) & (scene.pairs.overlaps >= iou)]
    closest, _ = pairs[~objects.crowd[pairs.objects]].closest(len(scene))
    players = np.flatnonzero(closest >= 0)
    counted = np.ones(len(scene), bool)
    counted[pairs.detections[objects.crowd[pairs.objects]]] = False
    counted[players] = ~objects.difficult[closest[players]]
    hit = np.zeros(len(scene), bool)
    hit[players] = counted[players] & (place_in_group(closest[players]) == 0)
    return Outcomes(hit[None], counted[None], ~(objects.difficult | objects.crowd)[None], closest)
