"""For plugin authors: one call that holds a part against the contract of its kind."""

import tempfile
from collections.abc import Mapping
from math import ceil
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from yolofw.data.converters import Source, Writer
from yolofw.data.converting import write_dataset
from yolofw.data.dataset import Dataset
from yolofw.data.opening import read_dataset
from yolofw.data.options import DataOptions
from yolofw.errors import IncompatiblePartsError, UserError, suggest
from yolofw.manifest import Architecture
from yolofw.model.builder import build_criterion, build_detector
from yolofw.model.contracts import HeadSpec, Matches, Progress, Targets
from yolofw.model.detector import Criterion, Detector
from yolofw.registry import MODEL_REGISTRIES, converters
from yolofw.structures import Task

_TASK = Task.unnamed(num_classes=3, image_size=192)
_WIDTH, _HEIGHT = 192, 128

_NETWORK = {"backbone": {"name": "darknet_tiny", "width": 0.05}, "neck": {"name": "identity"}}
_FAMILIES = [
    {"head": head, "assigner": {"name": assigner}, "loss": {"name": loss}}
    for head, assigner, loss in (
        ({"name": "anchor"}, "best_anchor", "yolov3"),
        ({"name": "grid", "predictor": "conv"}, "cell", "yolov1"),
        ({"name": "anchor", "classes": "softmax"}, "best_anchor", "yolov2"),
        ({"name": "anchor", "scale_xy": 2, "size": "square"}, "ratio", "yolov5"),
        ({"name": "decoupled", "coder": "offset", "objectness": True}, "simota", "yolox"),
        ({"name": "decoupled"}, "task_aligned", "yolov8"),
    )
]


class ContractError(AssertionError):
    """A part breaks the contract of its kind."""


def check_part(
    kind: str,
    name: str,
    options: Mapping[str, Any] | None = None,
    *,
    beside: Mapping[str, Mapping[str, Any]] | None = None,
    dataset: str | Path | None = None,
) -> None:
    """Raise an error that says how the registered part breaks its contract, if it does.

    A model's part is tried among built-in ones, or those in `beside`, such as
    `{"head": {"name": "my_head"}}`. A converter is tried on `dataset`, a sample of its format.
    """
    if kind == "converter":
        if dataset is None:
            raise UserError("To check a converter, give a sample of its format as dataset=PATH.")
        _check_converter(name, Path(dataset))
        return
    if kind not in MODEL_REGISTRIES:
        hint = suggest(kind, [*MODEL_REGISTRIES, "converter"])
        raise UserError(f"There is no kind of part called '{kind}'. {hint}")

    own = {**(beside or {}), kind: {"name": name, **(options or {})}}
    models = [Architecture.model_validate(_NETWORK | family | own) for family in _FAMILIES]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        if kind in ("assigner", "loss"):
            _check_criteria(models)
        else:
            _check_network(models[0])


def _expect(condition: object, rule: str) -> None:
    if not condition:
        raise ContractError(rule)


def _same(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.allclose(first, second, rtol=1e-3, atol=1e-4)


def _check_network(model: Architecture) -> None:
    def outputs(detector: Detector, images: Tensor) -> Tensor:
        return torch.cat([each.flatten(1) for each in detector.maps(images)], dim=1)

    detector = build_detector(model, _TASK).to(memory_format=torch.channels_last)
    images = torch.rand(2, 3, _HEIGHT, _WIDTH).contiguous(memory_format=torch.channels_last)
    predictions = detector(images)
    strides = [level.stride for level in detector.spec.levels]
    shapes = tuple((ceil(_HEIGHT / stride), ceil(_WIDTH / stride)) for stride in strides)
    _expect(
        detector.spec.fixed_grid or predictions.grid.shapes == shapes,
        "Each map must keep its stride at any input size.",
    )
    total = predictions.boxes().sum() + predictions.scores().sum()
    _expect(total.isfinite(), "Boxes and scores must be finite.")
    total.backward()
    for key, parameter in detector.named_parameters():
        _expect(
            not parameter.requires_grad
            or (parameter.grad is not None and parameter.grad.isfinite().all()),
            f"Every parameter must get a finite gradient, and {key} does not.",
        )

    with torch.no_grad():
        wanted = outputs(detector.eval(), images)
        _expect(
            _same(outputs(detector, images[:1]), wanted[:1]),
            "In eval mode, an image's output must depend on that image alone.",
        )
        rebuilt = build_detector(model, _TASK).eval()
        rebuilt.load_state_dict(detector.state_dict())
        _expect(
            _same(outputs(rebuilt, images), wanted),
            "The options and the state_dict must rebuild the part. Make other tensors buffers.",
        )


def _check_criteria(models: list[Architecture]) -> None:
    refusals = []
    for model in models:
        try:
            detector = build_detector(model, _TASK)
            criterion = build_criterion(model, detector.spec)
        except IncompatiblePartsError as refusal:
            refusals.append(str(refusal))
            continue
        maps = detector.maps(torch.zeros(2, 3, _HEIGHT, _WIDTH))
        _check_criterion(criterion, detector.spec, [torch.randn_like(each) for each in maps])
    _expect(len(refusals) < len(models), "\n".join(["It fits no head that was tried.", *refusals]))


def _check_criterion(criterion: Criterion, spec: HeadSpec, maps: list[Tensor]) -> None:
    def step(targets: Targets) -> tuple[Matches, Tensor]:
        """The matches, and the loss's gradient."""
        raw = [each.clone().requires_grad_() for each in maps]
        predictions = spec.read(raw, _WIDTH, _HEIGHT)
        with torch.no_grad():
            _check_matches(
                criterion.assigner(predictions, targets), targets, predictions.grid.counts
            )
        terms, matches = criterion(predictions, targets, Progress.at(0, 0.0))
        for name, term in terms.items():
            _expect(
                term.ndim == 0 and term.isfinite(), f"The term '{name}' must be a finite scalar."
            )
        gradients = torch.autograd.grad(sum(terms.values()), raw, materialize_grads=True)  # type: ignore[arg-type]
        gradient = torch.cat([each.movedim(1, 0).flatten(1) for each in gradients], dim=1)
        _expect(gradient.isfinite().all(), "The gradient must be finite.")
        return matches, gradient

    corner = torch.rand(2, 24, 2) * 64
    boxes = torch.cat([corner, corner + 8 + 56 * torch.rand(2, 24, 2)], dim=-1)
    valid = torch.arange(24) < torch.tensor([[20], [5]])
    targets = Targets(boxes, torch.randint(_TASK.num_classes, (2, 24)), valid)

    matches, gradient = step(targets)
    _expect(matches.valid.any(), "Some object must get a slot.")
    by_slot = gradient.any(dim=1)[: spec.channels - spec.num_classes * spec.shared_classes]
    _expect(by_slot.view(spec.per_cell, -1).any(dim=0).all(), "Every output must be trained.")
    _expect(torch.equal(step(targets)[1], gradient), "The same input must give the same result.")
    _, cut = step(Targets(*(each[:, :20] for each in targets)))
    _expect(_same(cut, gradient), "Padding must change nothing.")
    _, empty = step(targets._replace(valid=torch.zeros_like(valid)))
    _expect(empty.any(), "A batch with no objects must still be trained as background.")

    # The meta device has no values, so it refuses just what would wait for a GPU or fail on one.
    predictions = spec.read([each.to("meta") for each in maps], _WIDTH, _HEIGHT)
    targets = Targets(*(each.to("meta") for each in targets))
    try:
        criterion.loss(
            predictions, targets, criterion.assigner(predictions, targets), Progress.at(0, 0.0)
        )
    except RuntimeError as error:
        raise ContractError(
            "No shape or branch may depend on a tensor's values (as with .item(), nonzero or a "
            f"boolean index), and new tensors must be on the inputs' device: {error}"
        ) from error


def _check_matches(matches: Matches, targets: Targets, counts: list[int]) -> None:
    slot, valid, weight = matches.slot, matches.valid, matches.weight
    _expect(
        slot.shape == valid.shape == weight.shape and slot.shape[:-1] == targets.valid.shape,
        "slot, valid and weight must all be [images, objects, candidates].",
    )
    _expect(
        (slot.dtype, valid.dtype, weight.dtype) == (torch.int64, torch.bool, torch.float32),
        "slot, valid and weight must be int64, bool and float32.",
    )
    _expect(slot.ge(0).all() and slot.lt(sum(counts)).all(), "Even an unused slot must exist.")
    _expect(weight.isfinite().all(), "Even an unused weight must be finite.")
    _expect(_same(weight[valid].clamp(0, 1), weight[valid]), "Weights must lie in 0..1.")
    _expect(not (matches.matched & ~targets.valid).any(), "Padding must get no slot.")


def _check_converter(name: str, path: Path) -> None:
    def read(folder: Path) -> Dataset:
        return read_dataset(DataOptions.model_validate({"path": str(folder), "format": name}))

    converter = converters[name].build()
    _expect(converter.recognises(Source(path)), f"It must recognise {path}.")
    dataset = read(path)
    fatal = [str(problem) for problem in dataset.problems if problem.fatal]
    _expect(not fatal, "\n".join(["It must read the sample without a fatal problem.", *fatal]))
    _expect(len(_boxes(dataset)), "It must find an object in the sample.")

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        _expect(not converter.recognises(Source(folder)), "It must not recognise an empty folder.")
        if isinstance(converter, Writer):
            write_dataset(dataset, folder / "copy", name)
            copy = read(folder / "copy")
            _expect(
                set(copy.class_names) == set(dataset.class_names)
                and _same(_boxes(copy), _boxes(dataset)),
                "It must read back the classes and boxes that it wrote.",
            )


def _boxes(dataset: Dataset) -> Tensor:
    """Every box, with each coordinate sorted, since a format may order its objects anew."""
    boxes = [torch.tensor(split.objects.boxes) for split in dataset.splits.values()]
    return torch.cat([torch.zeros(0, 4), *boxes]).sort(dim=0).values
