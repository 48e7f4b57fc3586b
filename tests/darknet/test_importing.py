import json
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.darknet import networks
from tests.darknet.networks import ONE_LAYER, TWO_LAYERS
from tests.darknet.support import (
    HEADER,
    OLDEST_HEADER,
    SHORT_HEADER,
    difference,
    our_rows,
    peer_rows,
    random_image,
    write_pair,
)
from yolofw.darknet.importing import import_darknet
from yolofw.errors import UserError
from yolofw.model.builder import build_criterion, build_detector
from yolofw.model.contracts import Progress, Targets
from yolofw.model.weights import load_weights, save_weights
from yolofw.structures import Task

EVERY_NETWORK = {**networks.ORIGINAL, "later": networks.LATER}


def floats(count):
    return np.arange(1, count + 1, dtype="<f4").tobytes()


def files(folder, text, content):
    (folder / "net.cfg").write_text(text)
    (folder / "net.weights").write_bytes(content)
    return folder / "net.cfg", folder / "net.weights"


@pytest.mark.parametrize("name", EVERY_NETWORK)
def test_each_layer_computes_what_the_original_does(name, tmp_path):
    cfg, weights = write_pair(tmp_path, EVERY_NETWORK[name])
    detector, manifest = import_darknet(cfg, weights)
    image = random_image(manifest)
    theirs = peer_rows("opencv" if name == "later" else "darknet", cfg, weights, image)
    ours = our_rows(detector.fused(), image)
    if name == "pyramid":  # its finer level has one anchor, and is filled up with a silent second
        ours = ours[ours[:, 4:].max(axis=1) > 1e-9]
    assert difference(ours, theirs) < 1e-3


@pytest.mark.parametrize("header", [SHORT_HEADER, OLDEST_HEADER], ids=["2016", "2015"])
@pytest.mark.parametrize("name", ["local", "connected"])
def test_older_files_are_read_as_darknet_reads_them(name, header, tmp_path):
    cfg, weights = write_pair(tmp_path, networks.ORIGINAL[name], header)
    detector, manifest = import_darknet(cfg, weights)
    image = random_image(manifest)
    assert difference(our_rows(detector, image), peer_rows("darknet", cfg, weights, image)) < 1e-3


@pytest.mark.parametrize("header", [HEADER, SHORT_HEADER, OLDEST_HEADER])
def test_the_header_is_16_or_20_bytes_by_its_version(header, tmp_path):
    detector, _ = import_darknet(*files(tmp_path, ONE_LAYER, header + floats(28)))
    (output,) = detector.head.outputs
    assert output.bias.tolist() == list(range(1, 8))
    assert output.weight.flatten().tolist() == list(range(8, 29))


@pytest.mark.parametrize("header", [HEADER, SHORT_HEADER])
@pytest.mark.parametrize("count", [27, 29], ids=["one float short", "one extra"])
def test_every_byte_is_accounted_for(header, count, tmp_path):
    with pytest.raises(UserError, match=f"holds {count} values after its {len(header)}-byte.* 28"):
        import_darknet(*files(tmp_path, ONE_LAYER, header + floats(count)))


def test_a_batch_norm_alone_has_scale_mean_and_variance_but_no_shift(tmp_path):
    detector, _ = import_darknet(*files(tmp_path, networks.BATCHNORM, HEADER + floats(9 + 28)))
    (normalised,) = detector.neck(detector.backbone(torch.zeros(1, 3, 32, 32)))
    expected = [scale * -(scale + 3) / (scale + 6 + 1e-5) ** 0.5 for scale in (1, 2, 3)]
    assert normalised[0, :, 0, 0].tolist() == pytest.approx(expected)


def test_a_backbone_alone_is_not_imported_as_a_detector(tmp_path):
    with pytest.raises(UserError, match=r"after 1 of 2 layers.* init="):
        import_darknet(*files(tmp_path, TWO_LAYERS, HEADER + floats(4 * 8 + 8 * 27)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a whole Darknet weights file"),
        (HEADER, "not a whole Darknet weights file"),
        (HEADER + floats(311) + b"\n", "not a whole Darknet weights file"),
        (HEADER + floats(310) + np.float32("nan").tobytes(), "NaN"),
        (HEADER + np.full(311, -1, "<f4").tobytes(), "negative variance"),
    ],
    ids=["empty", "header", "stray byte", "diverged", "misaligned"],
)
def test_damaged_weights_are_refused(content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        import_darknet(*files(tmp_path, TWO_LAYERS, content))


@pytest.mark.parametrize("name", EVERY_NETWORK)
def test_an_import_is_stored_and_trained_on_other_classes(name, tmp_path):
    imported, manifest = import_darknet(*write_pair(tmp_path, EVERY_NETWORK[name]))
    save_weights(tmp_path / "net.safetensors", imported, manifest)
    loaded, stored = load_weights(tmp_path / "net.safetensors")
    image = random_image(manifest)
    assert stored == manifest
    assert np.array_equal(our_rows(loaded, image), our_rows(imported, image))

    size = manifest.task.image_size
    detector = build_detector(stored.model, Task.unnamed(5, size))
    before, after = imported.state_dict(), detector.state_dict()
    assert {key.split(".")[0] for key in after if after[key].shape != before[key].shape} == {"head"}
    box = torch.tensor([[[4.0, 4, 20, 24]]] * 2)
    targets = Targets(box, torch.full((2, 1), 4), torch.ones(2, 1, dtype=torch.bool))
    predictions = detector(torch.rand(2, 3, size, size))
    terms, _ = build_criterion(stored.model, detector.spec)(predictions, targets, Progress.at(0, 0))
    sum(terms.values()).backward()
    assert all(each.grad.isfinite().all() and each.grad.any() for each in detector.parameters())


def test_an_import_that_an_earlier_release_stored_still_opens():
    """The file is `networks.REGION` with random weights, and the means are Darknet's for it."""
    detector, _ = load_weights(Path(__file__).with_name("imported_format_1.safetensors"))
    ramp = np.linspace(0, 1, 3 * 64 * 32, dtype=np.float32).reshape(3, 64, 32)
    means = [0.5106, 0.51384, 1.9159, 0.52696, 0.34798, 0.16204]
    assert our_rows(detector, ramp).mean(axis=0) == pytest.approx(means, abs=1e-4)


def test_connected_layers_say_that_they_fix_the_image_size(tmp_path):
    _, manifest = import_darknet(*write_pair(tmp_path, networks.LOCAL))
    with pytest.raises(UserError, match="one input size only"):
        build_detector(manifest.model, Task.unnamed(2, 64))


@pytest.mark.parametrize(
    ("name", "assigner", "loss"),
    [
        ("local", {"name": "cell"}, {"name": "yolov1"}),
        ("region", {"name": "best_anchor"}, {"name": "yolov2"}),
        ("pyramid", {"also_above": None}, {"name": "yolov3", "ignore_threshold": 0.5}),
        ("later", {"also_above": 0.3}, {"name": "yolov4", "box": "giou"}),
    ],
)
def test_the_assigner_and_loss_are_the_cfgs_own(name, assigner, loss, tmp_path):
    model = import_darknet(*write_pair(tmp_path, EVERY_NETWORK[name]))[1].model
    assert assigner.items() <= model.assigner.model_dump().items()
    assert loss.items() <= model.loss.model_dump().items()


def test_the_command_writes_a_model_and_never_overwrites_one(cli, tmp_path):
    cfg, weights = write_pair(tmp_path, networks.REGION)
    names, out = tmp_path / "obj.names", tmp_path / "new folder" / "模型.safetensors"
    names.write_bytes("\ufeffsea lion\r\n猫\r\n\r\n".encode())
    command = "import-darknet", cfg, weights, "--names", names, "--fit", "stretch", "--out", out
    assert cli(*command)[0] == 0
    manifest = load_weights(out)[1]
    size = manifest.preprocessing
    assert manifest.class_names == ("sea lion", "猫")
    assert (size.width, size.height, size.fit) == (32, 64, "stretch")

    code, _, error = cli(*command)
    assert code == 2
    assert "exists already" in error


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("net.weights net.cfg --out a.safetensors", "starts with [net]"),
        ("absent.cfg net.weights --out a.safetensors", "absent.cfg"),
        ("net.cfg absent.weights --out a.safetensors", "no weights file"),
        ("net.cfg net.weights --out a.pt", "must end in .safetensors"),
        ("net.cfg net.weights --out a.safetensors --names net.cfg", "but the cfg 2 classes"),
        ("net.cfg net.weights --out a.safetensors --names net.weights", "not UTF-8"),
    ],
)
def test_the_command_names_a_mistake(arguments, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pair(tmp_path, TWO_LAYERS)
    code, _, error = cli("import-darknet", *arguments.split())
    assert code == 2
    assert message in error
    assert not list(tmp_path.glob("a.*"))


@pytest.mark.parametrize(
    ("name", "ap", "ap50"), [("1.1", 0.1671, 0.3709), ("1.1-xl", 0.2299, 0.4523)]
)
def test_yolo_fastest_scores_as_in_opencv(name, ap, ap50, shared, cli, tmp_path):
    stem, out = shared / "darknet/yolo-fastest" / f"yolo-fastest-{name}", tmp_path / "a.safetensors"
    names = shared / "darknet/coco.names"
    cli("import-darknet", f"{stem}.cfg", f"{stem}.weights", "--names", names, "--out", out)
    data = shared / "data/coco_val128"
    scores = json.loads(cli("eval", out, data, "--score", 0.005, "--iou", 0.45, "--json")[1])
    assert scores["map"] == pytest.approx(ap, abs=0.005)
    assert scores["map50"] == pytest.approx(ap50, abs=0.01)
