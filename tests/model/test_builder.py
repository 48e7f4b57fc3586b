import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from tests.model.support import architecture
from tests.plugin_support import plugin_folder  # noqa: F401
from yolofw import FeatureSpec, IncompatiblePartsError, Task, UserError, backbones, heads, necks
from yolofw.model.blocks import ACTIVATIONS, Conv, Pyramid
from yolofw.model.builder import build_detector, check_architecture, completed

TASK = Task.unnamed(3, 64)
INPUTS = [FeatureSpec(32, 8), FeatureSpec(64, 16), FeatureSpec(128, 32)]
CONTEXT = {"backbone": [TASK], "neck": [INPUTS], "head": [INPUTS, TASK]}
# Parts without layers of their own to scale, and those with nothing to repeat.
FIXED = {"identity", "anchor", "timm", "imported"}
NO_REPEATS = {
    "fast_v1",
    "darknet_tiny",
    "csp_tiny",
    "fast_v1_convs",
    "one_conv",
    "spp",
    "tiny_fpn",
    "grid",
}
SCALED = [
    part
    for registry in (backbones, necks, heads)
    for part in registry.parts().values()
    if part.provider == "yolofw" and part.name not in FIXED
]


@pytest.mark.parametrize("part", SCALED, ids=lambda part: part.name)
def test_width_depth_and_activation_work_in_every_part(part):
    def build(**options):
        with torch.device("meta"):
            return part.build(*CONTEXT[part.kind], **options)

    def size(module):
        return sum(each.numel() for each in module.parameters())

    shallow = {} if part.name in NO_REPEATS else {"depth": 0.3}
    small = build(activation="hardswish", **shallow)
    assert size(build(width=0.5, **shallow)) < size(small)
    assert part.name in NO_REPEATS or size(small) < size(build(depth=0.8))
    known = {type(make()) for make in ACTIVATIONS.values()} - {nn.Identity}
    assert {type(each) for each in small.modules()} & known == {nn.Hardswish}


@pytest.mark.parametrize(
    ("head", "prior", "score"),
    [
        ("anchor", "none", 0.5 * 0.5),
        ("anchor", "constant", 0.01 * 0.01),
        ("anchor", "density", 8 / (8 + 80**2) * 0.6 / (0.6 + 3 - 0.99)),
        ("decoupled", "density", 5 / (5 + 3 * 80**2)),
    ],
)
def test_scores_start_at_the_prior(head, prior, score):
    built = heads[head].build(INPUTS[:1], TASK, prior=prior).eval()
    scores = built.spec.read(built([torch.zeros(1, 32, 8, 8)]), 64, 64).scores()
    assert_close(scores, torch.full_like(scores, score), rtol=1e-4, atol=0)


def test_fusing_removes_batch_norm_and_keeps_the_outputs():
    torch.manual_seed(0)
    detector, images = build_detector(architecture(), TASK), torch.rand(4, 3, 64, 96)
    for _ in range(30):
        detector(images)
    fused = detector.fused()
    assert not any(isinstance(each, nn.BatchNorm2d) for each in fused.modules())
    assert_close(fused.maps(images), detector.eval().maps(images), atol=1e-3, rtol=1e-3)


def test_the_grid_head_pools_any_map_to_its_grid():
    head = heads["grid"].build(INPUTS[:1], TASK, predictor="conv")
    x = torch.rand(2, 32, 10, 13)
    assert_close(head([x]), head([nn.functional.adaptive_avg_pool2d(x, 7)]))


def test_a_completed_architecture_spells_out_every_default():
    options = completed(architecture()).backbone.options
    assert options == {"width": 0.05, "activation": "leaky"}


@pytest.mark.parametrize("backbone", ["darknet_tiny", "csp_focus"])
@pytest.mark.parametrize("size", [100, 240, 300])
def test_an_image_size_that_the_strides_do_not_divide_names_the_next_that_does(backbone, size):
    with pytest.raises(UserError, match=f"Set image_size={math.ceil(size / 32) * 32}"):
        check_architecture(architecture(backbone=backbone), Task.unnamed(3, size))


@pytest.mark.parametrize(
    ("options", "fix"),
    [({"anchors": [[[4, 4]]]}, "anchors=null"), ({"scale_xy": [1.2, 1.1, 1.05]}, "scale_xy=1.05")],
)
def test_options_for_another_number_of_levels_name_a_fix(options, fix):
    with pytest.raises(IncompatiblePartsError, match=f"the neck 'tiny_fpn'.*model.head.{fix}"):
        check_architecture(architecture(head=("anchor", options)), TASK)


@pytest.mark.parametrize("kind", ["backbone", "neck"])
def test_an_imported_part_without_its_layers_is_refused(kind):
    with pytest.raises(UserError, match="import"):
        check_architecture(architecture(**{kind: "imported"}), TASK)


@pytest.mark.usefixtures("plugin_folder")
class TestPlugins:
    def test_one_that_reads_its_tensors_is_built_with_memory(self):
        @backbones.register("curious")
        def curious(task):
            channels = int(torch.tensor(8).item())
            return Pyramid(Conv(3, channels, 16, 16), Conv(channels, channels, 3, 2))

        outline = check_architecture(architecture(backbone="curious"), TASK)
        assert [level.stride for level in outline.spec.levels] == [16, 32]

    def test_one_that_gives_a_bare_tensor_is_named(self):
        backbones.register("bare")(lambda task: Conv(3, 8, 32, 32))
        with pytest.raises(UserError, match="backbone 'bare' must return a list of maps"):
            check_architecture(architecture(backbone="bare"), TASK)

    def test_a_head_whose_maps_are_not_those_of_its_spec_is_named(self):
        @heads.register("liar")
        def liar(inputs, task):
            head = nn.Identity()
            head.spec = heads["anchor"].build(inputs, task).spec
            return head

        with pytest.raises(UserError, match=r"head 'liar' gives maps of .* describes 2 of 24"):
            check_architecture(architecture(head="liar"), TASK)
