import pytest
import torch
from torch.testing import assert_close

from tests.model.support import architecture
from yolofw import Task, UserError, backbones
from yolofw.model.builder import build_detector, outline_detector
from yolofw.testing import check_part

timm = pytest.importorskip("timm")
TASK = Task.unnamed(3, 64)
SMALL = "mobilenetv3_small_050.lamb_in1k"


@pytest.fixture(autouse=True)
def downloads(monkeypatch):
    """The networks whose weights were asked for. They get weights of ones, and no download."""
    asked, create = [], timm.create_model

    def create_model(name, pretrained=False, **options):
        network = create(name, **options)
        if pretrained:
            asked.append(name)
            torch.nn.init.ones_(next(network.parameters()))
        return network

    monkeypatch.setattr(timm, "create_model", create_model)
    return asked


def test_it_keeps_the_contract_and_building_downloads_nothing(downloads):
    check_part("backbone", "timm", {"network": SMALL})
    assert not downloads


@pytest.mark.parametrize("pretrained", [True, False])
def test_weights_are_fetched_on_request_unless_switched_off(downloads, pretrained):
    backbone = backbones["timm"].build(TASK, network=SMALL, pretrained=pretrained)
    backbone.load_pretrained()
    assert downloads == [SMALL] * pretrained
    assert next(backbone.parameters()).eq(1).all() == pretrained


def test_a_failed_download_names_the_way_round(monkeypatch):
    backbone = backbones["timm"].build(TASK, network=SMALL)
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: 1 / 0)
    with pytest.raises(UserError, match="pretrained=false"):
        backbone.load_pretrained()


def test_images_get_the_networks_own_normalisation():
    backbone = backbones["timm"].build(TASK, network="tf_mobilenetv3_small_075.in1k").eval()
    images = torch.rand(1, 3, 64, 64)
    assert_close(backbone(images), backbone.network(2 * images - 1)[2:])


def test_a_network_of_fixed_input_size_takes_smaller_inputs_and_refuses_larger_ones():
    backbone = backbones["timm"].build(TASK, network="test_vit.r160_in1k")
    assert [each.shape[2:] for each in backbone(torch.rand(1, 3, 32, 64))] == [(2, 4)]
    with pytest.raises(UserError, match="built for 64 px"):
        backbone(torch.rand(1, 3, 96, 64))


@pytest.mark.parametrize(("finest", "strides"), [(8, [8, 16, 32]), (4, [4, 8, 16, 32])])
def test_levels_start_at_the_finest_stride(finest, strides):
    model = architecture(backbone=("timm", {"finest_stride": finest}), neck="pan")
    assert [level.stride for level in outline_detector(model, TASK).spec.levels] == strides


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": "resnet_18"}, "Did you mean 'resnet18'"),
        ({"network": "resnet18.no_such_weights"}, "Did you mean|Choose from"),
        ({"network": "local-dir:resnet18"}, "has no network"),
        ({"network": SMALL, "finest_stride": 64}, "finest_stride=32"),
    ],
)
def test_refusals_name_a_fix(options, message):
    with pytest.raises(UserError, match=message):
        build_detector(architecture(backbone=("timm", options)), TASK)
