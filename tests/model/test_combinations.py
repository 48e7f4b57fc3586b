"""Every combination of built-in parts builds, or is refused with a fix that works.

The product is factored. A neck sees only a backbone's maps; a head's spec depends only on how many
maps it gets; an assigner and a loss each see only that spec.
"""

import re
from functools import cache
from itertools import combinations, product

import pytest
import torch
import yaml

from tests.model.support import END, architecture, pad, random_objects
from yolofw import FeatureSpec, IncompatiblePartsError, Task, heads, necks
from yolofw.experiments.store import CONF
from yolofw.manifest import PartChoice
from yolofw.model.builder import build_criterion, build_detector
from yolofw.registry import MODEL_REGISTRIES

TASK = Task.unnamed(3, 128)
NARROW = {"width": 0.04, "depth": 0.1, "side": 2, "network": "test_efficientnet.r160_in1k"}

BACKBONES = [
    "googlenet_v1",
    "fast_v1",
    "darknet19",
    "darknet_tiny",
    "darknet53",
    "csp_darknet53",
    "csp_tiny",
    "csp_focus",
    "csp_sppf",
    "c2f",
    "timm",
]
MAPS_FROM_NECK = {
    **dict.fromkeys(["v1_convs", "fast_v1_convs", "one_conv", "passthrough"], 1),
    "tiny_fpn": 2,
    **dict.fromkeys(
        ["identity", "spp", "fpn", "spp_fpn", "pan", "spp_pan", "csp_pan", "c2f_pan"], 3
    ),
}
ASSIGNERS = ["cell", "best_anchor", "ratio", "simota", "task_aligned"]
LOSSES = ["yolov1", "yolov2", "yolov3", "yolov4", "yolov5", "yolox", "yolov8"]
# The assigners and losses that each head takes. `cell` also takes any head with one map.
ACCEPTED = {
    "grid": ({"cell"}, {"yolov1"}),
    "yolov2": ({"best_anchor"}, {"yolov2"}),
    "anchor": ({"best_anchor"}, {"yolov3", "yolov4", "yolov5"}),
    "yolov5": ({"best_anchor", "ratio"}, {"yolov4", "yolov5"}),
    "yolox": ({"simota", "task_aligned"}, {"yolov4", "yolov5", "yolox"}),
    "decoupled": ({"simota", "task_aligned"}, {"yolov8"}),
}
KINDS = list(MODEL_REGISTRIES)


def accepted(neck, head, assigner, loss):
    assigners, losses = ACCEPTED[head]
    return loss in losses and (
        assigner in assigners or (assigner == "cell" and MAPS_FROM_NECK[neck] == 1)
    )


@cache
def narrow(kind, name):
    """A part or a variant from conf/, as small as it goes."""
    options = {}
    if (file := CONF / "model" / kind / f"{name}.yaml").exists():
        options = {k: v for k, v in yaml.safe_load(file.read_text()).items() if "${" not in str(v)}
        name = options.pop("defaults")[0]
    known = MODEL_REGISTRIES[kind][name].option_names
    return name, options | {key: value for key, value in NARROW.items() if key in known}


def narrow_model(**names):
    return architecture(**{kind: narrow(kind, name) for kind, name in names.items()})


def refusal(model, maps):
    """Why the head, assigner and loss do not fit on so many maps, or None if they do."""
    try:
        build_criterion(model, spec_of(model.head.model_dump_json(), maps))
    except IncompatiblePartsError as error:
        return str(error)
    return None


@cache
def spec_of(head, maps):
    choice, inputs = PartChoice.model_validate_json(head), [FeatureSpec(8, s) for s in (8, 16, 32)]
    return heads[choice.name].build(inputs[-maps:], TASK, **choice.options).spec


def with_first_fix(model, message):
    kind, option, value = re.search(r"Set model[./](\w+)\.?(\w*)=([\w.]*\w)", message).groups()
    if option:
        return model.with_options(kind, **{option: yaml.safe_load(value)})
    name, options = narrow(kind, value)
    return model.model_copy(update={kind: PartChoice(name=name, **options)})


def test_the_lists_here_hold_every_built_in_part():
    listed = BACKBONES, MAPS_FROM_NECK, [narrow("head", h)[0] for h in ACCEPTED], ASSIGNERS, LOSSES
    for registry, names in zip(MODEL_REGISTRIES.values(), listed, strict=True):
        built_in = {name for name, part in registry.parts().items() if part.provider == "yolofw"}
        assert built_in - {"imported"} == set(names)  # which has no layers without a Darknet file


@pytest.mark.parametrize("backbone", BACKBONES)
@torch.no_grad()
def test_every_neck_fits_every_backbone(backbone):
    network = build_detector(narrow_model(backbone=backbone, neck="identity"), TASK)
    maps = network.backbone.eval()(torch.zeros(1, 3, 128, 128))
    inputs = [FeatureSpec(each.shape[1], 128 // each.shape[2]) for each in maps]
    assert [each.stride for each in inputs] == [8, 16, 32]
    for neck, count in MAPS_FROM_NECK.items():
        assert len(necks[neck].build(inputs, **narrow("neck", neck)[1]).eval()(maps)) == count


@pytest.mark.parametrize("neck", ["one_conv", "tiny_fpn", "fpn"])
@pytest.mark.parametrize("head", ACCEPTED)
def test_the_accepted_set_and_the_fixes_for_the_rest(neck, head):
    for assigner, loss in product(ASSIGNERS, LOSSES):
        model = narrow_model(neck=neck, head=head, assigner=assigner, loss=loss)
        message = refusal(model, MAPS_FROM_NECK[neck])
        assert (message is None) == accepted(neck, head, assigner, loss), (assigner, loss, message)
        if message:
            culprit = re.match(r"The \w+ '\w+' does not fit the head '\w+': it needs ", message)
            assert culprit, message
            # A fix may bring the next need to light, but following them satisfies the part.
            part = message.partition(" does not")[0]
            for _ in range(3):
                if message and message.startswith(part):
                    model = with_first_fix(model, message)
                    message = refusal(model, MAPS_FROM_NECK[neck])
            assert not (message or "").startswith(part), message


@pytest.mark.parametrize(
    "neck", [n for n, maps in MAPS_FROM_NECK.items() if "pn" in n or "pa" in n]
)
def test_a_pyramid_refuses_a_lone_map_with_a_fix_that_works(neck):
    model = narrow_model(neck=neck, backbone="timm").with_options("backbone", finest_stride=32)
    with pytest.raises(
        IncompatiblePartsError, match=f"neck '{neck}' does not fit the backbone 'timm'"
    ) as error:
        build_detector(model, TASK)
    assert len(build_detector(with_first_fix(model, str(error.value)), TASK).spec.levels) == 1


def pairwise_sample():
    """Accepted combinations, picked greedily until each two parts that can meet have met."""
    ends = [
        each for each in product(MAPS_FROM_NECK, ACCEPTED, ASSIGNERS, LOSSES) if accepted(*each)
    ]
    pairs = {
        (backbone, *end): set(combinations(enumerate((backbone, *end)), 2))
        for backbone, end in product(BACKBONES, ends)
    }
    sample, met = [], set()
    for wanted in range(10, 0, -1):
        for names, its_pairs in pairs.items():
            if len(its_pairs - met) >= wanted:
                sample.append(names)
                met |= its_pairs
    return sample


@pytest.mark.parametrize("names", pairwise_sample(), ids="-".join)
def test_a_real_step_reaches_every_parameter(names):
    torch.manual_seed(0)
    model = narrow_model(**dict(zip(KINDS, names, strict=True)))
    detector = build_detector(model, TASK)
    # Large objects too, so that each level has some to answer for.
    objects = [[*each, ((2, 3, 120, 125), 0)] for each in random_objects((9, 3), size=(128, 128))]
    terms, matches = build_criterion(model, detector.spec)(
        detector(torch.rand(2, 3, 128, 128)), pad(objects), END
    )
    sum(terms.values()).backward()
    assert matches.valid.any()
    for name, parameter in detector.named_parameters():
        assert parameter.grad is not None, name
        assert parameter.grad.isfinite().all(), name
        # A level that no object was assigned to teaches its box branch nothing.
        assert parameter.grad.any() or name.startswith("head."), name
