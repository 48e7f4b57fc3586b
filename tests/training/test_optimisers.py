import math

import pytest
import torch

from yolofw.experiments.compose import compose
from yolofw.model.builder import build_detector
from yolofw.structures import Task
from yolofw.training import schedules
from yolofw.training.averaging import Average
from yolofw.training.config import AverageOptions, OptimOptions, ScheduleOptions
from yolofw.training.muon import MuonWithAdamW
from yolofw.training.optimisers import build_optimiser


@pytest.fixture
def detector(quick):
    return build_detector(compose(quick).architecture, Task.unnamed(3, 64))


def test_muon_steps_as_torchs_own_does():
    torch.manual_seed(0)
    shapes = [(16, 8, 3, 3), (16, 8, 3, 3), (32, 8, 1, 1)]
    ours = [torch.zeros(shape, requires_grad=True) for shape in shapes]
    theirs = [each.detach().flatten(1).clone().requires_grad_() for each in ours]
    common = {"lr": 0.01, "weight_decay": 0.1}
    optimisers = (
        MuonWithAdamW([{"params": ours, "muon_momentum": 0.9, "muon_limit": 16}], **common),
        torch.optim.Muon(theirs, momentum=0.9, adjust_lr_fn="match_rms_adamw", **common),
    )
    for _ in range(3):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.flatten(1).clone()
        for optimiser in optimisers:
            optimiser.step()
    for mine, other in zip(ours, theirs, strict=True):
        assert (mine.flatten(1) - other).norm() < 0.05 * other.norm()  # bfloat16's rounding


@pytest.mark.parametrize("name", ["muon", "adamw", "sgd"])
def test_weights_decay_and_biases_and_batch_norm_do_not(detector, name):
    groups = build_optimiser(detector, OptimOptions(name=name), fused=True).param_groups
    decays = {weight: group["weight_decay"] for group in groups for weight in group["params"]}
    assert all((decays[weight] > 0) == (weight.ndim > 1) for weight in detector.parameters())


def test_muon_takes_hidden_convolutions_only(detector):
    groups = build_optimiser(detector, OptimOptions(), fused=True).param_groups
    taken = {weight for group in groups if "muon_momentum" in group for weight in group["params"]}
    left = [
        n for n, weight in detector.named_parameters() if weight.ndim > 1 and weight not in taken
    ]
    assert left == [
        "backbone.stages.0.0.conv.weight",
        "head.outputs.0.weight",
        "head.outputs.1.weight",
    ]


def test_yolov3s_paper_schedule_is_darknets():
    schedule = compose(["model=yolov3_tiny", "recipe=paper"]).schedule
    factors = [schedules.rate_factor(schedule, s, 500_200) for s in (499, 999, 401_000, 451_000)]
    assert factors == pytest.approx([0.5**4, 1, 0.1, 0.01])


@pytest.mark.parametrize(("decay", "quarter"), [("linear", 0.775), ("cosine", 0.8682)])
def test_decay_runs_over_its_span(decay, quarter):
    schedule = ScheduleOptions(decay=decay, decay_span=(0.2, 0.6), final=0.1)
    factors = [schedules.rate_factor(schedule, step, 100) for step in (10, 30, 40, 80)]
    assert factors == pytest.approx([1, quarter, 0.55, 0.1], abs=1e-4)


def test_the_average_ramps_up():
    ratio = AverageOptions(decay=0.9)
    assert [schedules.average_decay(ratio, step) for step in (0, 20, 999)] == [0, 0.5, 0.9]
    v5 = AverageOptions(decay=0.9999, ramp="exponential", ramp_steps=2000)
    assert schedules.average_decay(v5, 2000) == pytest.approx(0.9999 * (1 - 1 / math.e))


def test_the_average_follows_weights_and_statistics(detector):
    average = Average(detector)
    before = {name: each.clone() for name, each in detector.state_dict().items()}
    for tensor in detector.state_dict().values():
        tensor += 4
    average.update(detector, 0.75)
    for name, tensor in average.detector.state_dict().items():
        if tensor.is_floating_point():
            torch.testing.assert_close(tensor, before[name] + 1)


def test_muon_takes_a_wide_matrix_as_its_bands_would_be_taken():
    gradient = torch.randn(16, 8, 3, 3, generator=torch.Generator().manual_seed(0))

    def stepped(gradients, limit):
        weights = [torch.zeros_like(each, requires_grad=True) for each in gradients]
        for weight, each in zip(weights, gradients, strict=True):
            weight.grad = each.clone()
        MuonWithAdamW([{"params": weights, "muon_momentum": 0.9, "muon_limit": limit}]).step()
        return torch.cat(weights)

    torch.testing.assert_close(stepped([gradient], 5), stepped(gradient.split(4), 99))
