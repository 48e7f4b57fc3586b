"""Each version's assigner and loss against something that is not ours.

`darknet_gradients/` holds random outputs for three 224×224 images, their objects, and the gradients
that Darknet's own loss layers compute for them, summed over the images.
"""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from tests.model import plain_loops
from tests.model.support import ANCHORS, END, START, Version, pad, random_objects
from yolofw import Targets


def darknet(version):
    with np.load(Path(__file__).parent / "darknet_gradients" / f"{version}.npz") as file:
        arrays = {name: torch.from_numpy(array) for name, array in file.items()}
    rows = list(zip(*(arrays[key].tolist() for key in ("image", "box", "label")), strict=True))
    return arrays, pad([[row[1:] for row in rows if row[0] == image] for image in range(3)])


def as_map(cells):
    return cells.flatten(3).permute(0, 3, 1, 2).float()


def assert_gradients(version, raws, wanted, targets, progress=END):
    maps = [as_map(each).requires_grad_() for each in raws]
    for found, each in zip(version.gradients(maps, targets, progress), wanted, strict=True):
        assert_close(3 * found, as_map(each), atol=1e-5, rtol=0)


def test_v1_has_darknets_gradients():
    arrays, targets = darknet("yolov1")

    def cells(prefix):
        slots = torch.cat([arrays[f"{prefix}_box"], arrays[f"{prefix}_confidence"][..., None]], -1)
        return torch.cat([slots.flatten(3), arrays[f"{prefix}_classes"]], -1)

    raw = cells("raw")
    version = Version("yolov1", classes=4, size=(224, 224), head={"side": raw.shape[1]})
    assert_gradients(version, [raw], [cells("grad")], targets)


@pytest.mark.parametrize(("progress", "key"), [(START, "grad_early"), (END, "grad")])
def test_v2_has_darknets_gradients(progress, key):
    arrays, targets = darknet("yolov2")
    head = {"anchors": [arrays["anchors"].tolist()]}
    version = Version("yolov2", classes=4, size=(224, 224), head=head)
    assert_gradients(version, [arrays["raw"]], [arrays[key]], targets, progress)


def test_v3_has_darknets_gradients():
    arrays, targets = darknet("yolov3")
    head = {"anchors": arrays["anchors"].tolist()}
    raws, wanted = (
        [arrays[f"{key}_{stride}"] for stride in (8, 16, 32)] for key in ("raw", "grad")
    )
    assert_gradients(
        Version("yolov3", classes=4, size=(224, 224), head=head), raws, wanted, targets
    )


LOOPS = {
    "v4": ("yolov4", {"box_weight": 2}, END, (ANCHORS, 2)),
    "v4-tiny": ("yolov4", {"box_weight": 2, "average_shared": False}, END, (ANCHORS, 2, False)),
    "v5": ("yolov5", {}, END, (ANCHORS,)),
    "yolox": ("yolox", {}, START, (False,)),
    "yolox-late": ("yolox", {}, END, (True,)),
    "v8": ("yolov8", {}, END, ()),
}


@pytest.mark.parametrize("counts", [(3, 0), (40, 12)], ids=["sparse", "crowded"])
@pytest.mark.parametrize("case", LOOPS)
def test_matches_loss_and_gradients_are_those_of_plain_loops(case, counts, monkeypatch):
    name, options, progress, arguments = LOOPS[case]
    version, objects = Version(name, **options), random_objects(counts, seed=3)
    maps = version.random_maps(seed=3)
    wanted, positives = getattr(plain_loops, name)(maps, objects, *arguments)
    wanted_gradients = torch.autograd.grad(wanted, maps, materialize_grads=True)

    # Seven objects at a time, as in an image too crowded to take at once.
    chunks = Targets.chunks
    monkeypatch.setattr(Targets, "chunks", lambda self, _: chunks(self, 2**17 // 14))
    terms, matches = version(maps, pad(objects), progress)
    images = matches.valid.nonzero()[:, 0]
    found = torch.stack([images, matches.owners[matches.valid], matches.slot[matches.valid]], dim=1)

    assert sorted(map(tuple, found.tolist())) == sorted(positives)
    assert set(map(tuple, matches.matched.nonzero().tolist())) == {each[:2] for each in positives}
    assert_close(sum(terms.values()).double(), wanted, rtol=1e-5, atol=0)
    assert_close(
        version.gradients(maps, pad(objects), progress), wanted_gradients, rtol=1e-4, atol=2e-6
    )


@pytest.mark.parametrize("name", ["yolox", "yolov8"])
def test_the_crowded_case_hands_a_slot_to_an_object_that_did_not_claim_it(name):
    version = Version(name)
    _, matches = version(version.random_maps(seed=3), pad(random_objects((40, 12), seed=3)))
    assert (matches.valid & (matches.owners != torch.arange(40)[:, None])).any()
