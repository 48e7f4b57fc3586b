import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from yolofw.model.blocks import ACTIVATIONS, MaxPool, Pools, Reorg


def test_reorg_gives_darknets_order():
    found = Reorg()(torch.arange(16).view(1, 4, 2, 2))
    assert found.shape == (1, 16, 1, 1)
    assert found.flatten().tolist() == [0, 2, 8, 10, 1, 3, 9, 11, 4, 6, 12, 14, 5, 7, 13, 15]


def test_reorg_is_space_to_depth_after_swapping_the_middle_two_of_every_four_rows():
    x = torch.rand(2, 8, 6, 10)
    swapped = x.view(2, -1, 4, 10)[:, :, [0, 2, 1, 3]].reshape(x.shape)
    wanted = torch.cat([swapped[:, :, a::2, b::2] for a in (0, 1) for b in (0, 1)], dim=1)
    assert torch.equal(Reorg()(x.contiguous(memory_format=torch.channels_last)), wanted)


@pytest.mark.parametrize(("size", "stride"), [(2, 2), (2, 1), (3, 2), (4, 2), (5, 1), (2, 3)])
def test_pooling_pads_as_darknet_does_and_padding_never_wins(size, stride):
    x, before, after = -torch.rand(1, 2, 7, 10), (size - 1) // 2, size // 2
    wanted = F.max_pool2d(F.pad(x, [before, after] * 2, value=-torch.inf), size, stride)
    assert torch.equal(MaxPool(size, stride)(x), wanted)


def test_pooling_a_pool_gives_the_wide_pools():
    x = torch.randn(1, 2, 15, 17)
    wide = [F.max_pool2d(x, size, 1, size // 2) for size in (13, 9, 5, 1)]
    assert torch.equal(Pools(largest_first=True)(x), torch.cat(wide, dim=1))
    assert torch.equal(Pools(largest_first=False)(x), torch.cat(wide[::-1], dim=1))


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("leaky", lambda x: torch.maximum(x, 0.1 * x)),
        ("mish", lambda x: x * (1 + x.exp()).log().tanh()),
        ("hardswish", lambda x: x * (x + 3).clamp(0, 6) / 6),
        ("silu", lambda x: x * x.sigmoid()),
        ("relu", lambda x: x.clamp(min=0)),
    ],
)
def test_activations(name, formula):
    x = torch.linspace(-5, 5, 21)
    assert_close(ACTIVATIONS[name]()(x.clone()), formula(x))
