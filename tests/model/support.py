"""Each version's head, assigner and loss without a network, and random inputs for them."""

import torch

from yolofw import FeatureSpec, Progress, Targets, Task, assigners, heads, losses
from yolofw.manifest import Architecture, PartChoice
from yolofw.model.detector import Criterion

WIDTH, HEIGHT = 96, 64
ANCHORS = [
    [[5, 7], [8, 15], [16, 11]],
    [[15, 30], [31, 22], [29, 50]],
    [[58, 45], [70, 60], [90, 40]],
]
START, END = Progress.at(0, 0.0), Progress.at(10**6, 1.0)

# Strides, head, assigner. The loss has the version's name.
VERSIONS = {
    "yolov1": ([32], ("grid", {"side": 3, "predictor": "conv"}), ("cell", {})),
    "yolov2": (
        [32],
        ("anchor", {"anchors": ANCHORS[1:2], "classes": "softmax"}),
        ("best_anchor", {}),
    ),
    "yolov3": ([8, 16, 32], ("anchor", {"anchors": ANCHORS}), ("best_anchor", {})),
    "yolov4": (
        [8, 16, 32],
        ("anchor", {"anchors": ANCHORS, "scale_xy": [1.2, 1.1, 1.05]}),
        ("best_anchor", {"also_above": 0.213, "shared": True}),
    ),
    "yolov5": (
        [8, 16, 32],
        ("anchor", {"anchors": ANCHORS, "scale_xy": 2, "size": "square"}),
        ("ratio", {}),
    ),
    "yolox": ([8, 16, 32], ("decoupled", {"coder": "offset", "objectness": True}), ("simota", {})),
    "yolov8": ([8, 16, 32], ("decoupled", {}), ("task_aligned", {})),
}


class Version:
    """A version's criterion, applied to raw maps."""

    def __init__(self, name, *, classes=3, size=(WIDTH, HEIGHT), head=None, **loss_options):
        strides, (head_name, head_options), (assigner, assigner_options) = VERSIONS[name]
        self.inputs = [FeatureSpec(8, stride) for stride in strides]
        task, options = Task.unnamed(classes, max(size)), head_options | (head or {})
        self.head = heads[head_name].build(self.inputs, task, **options)
        self.spec, self.size = self.head.spec, size
        self.criterion = Criterion(
            assigners[assigner].build(self.spec, **assigner_options),
            losses[name].build(self.spec, **loss_options),
        )

    def random_maps(self, seed=0, images=2):
        generator, (width, height) = torch.Generator().manual_seed(seed), self.size
        features = [
            torch.zeros(images, 8, height // f.stride, width // f.stride) for f in self.inputs
        ]
        maps = [torch.randn(each.shape, generator=generator) for each in self.head(features)]
        for each in maps if self.spec.objectness is None else []:
            # Else every distance is some seven cells, and no box overlaps an object by much.
            each[:, :64] -= 0.7 * torch.arange(16.0).repeat(4)[:, None, None]
        return [each.requires_grad_() for each in maps]

    def __call__(self, maps, targets, progress=END):
        return self.criterion(self.spec.read(maps, *self.size), targets, progress)

    def gradients(self, maps, targets, progress=END):
        terms, _ = self(maps, targets, progress)
        return torch.autograd.grad(sum(terms.values()), maps)


def pad(objects, length=None, padding=(0, 0, 1, 1), label=0):
    """Targets from a list of (box, label) for each image."""
    length = length or max(1, *map(len, objects))
    rows = [[*each, *[(padding, label)] * (length - len(each))] for each in objects]
    return Targets(
        torch.tensor([[list(box) for box, _ in row] for row in rows], dtype=torch.float32),
        torch.tensor([[int(label) for _, label in row] for row in rows]),
        torch.arange(length) < torch.tensor([len(each) for each in objects])[:, None],
    )


def random_objects(counts, seed=0, classes=3, size=(WIDTH, HEIGHT)):
    """For each image, so many (box, label) within it, from 3 to 50 pixels a side."""
    generator, objects = torch.Generator().manual_seed(seed), []
    for count in counts:
        sides = 3 + 47 * torch.rand(count, 2, generator=generator) ** 1.5
        corner = torch.rand(count, 2, generator=generator) * (torch.tensor(size) - sides)
        labels = torch.randint(classes, (count,), generator=generator)
        boxes = torch.cat([corner, corner + sides], dim=1)
        objects.append(list(zip(boxes.tolist(), labels.tolist(), strict=True)))
    return objects


def architecture(**parts):
    """From `kind="name"` or `kind=("name", options)`; a narrow v3-tiny unless told otherwise."""
    tiny = {
        "backbone": ("darknet_tiny", {"width": 0.05}),
        "neck": "tiny_fpn",
        "head": "anchor",
        "assigner": "best_anchor",
        "loss": "yolov3",
    }
    pairs = {kind: (p, {}) if isinstance(p, str) else p for kind, p in (tiny | parts).items()}
    return Architecture(**{k: PartChoice(name=name, **o) for k, (name, o) in pairs.items()})
