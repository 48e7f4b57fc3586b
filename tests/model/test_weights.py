"""The weights file, as we write it and as strangers might."""

import copy
import json
import pickle
from random import Random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save

from yolofw.errors import UserError
from yolofw.manifest import Manifest
from yolofw.model.builder import build_detector, completed
from yolofw.model.weights import load_weights, read_weights, save_weights

CONV = {"kind": "convolutional", "sources": [0], "filters": 4, "size": 3, "stride": 4, "padding": 1}
POOL = {"kind": "maxpool", "sources": [1], "size": 2, "stride": 2, "padding": 1}
UPSAMPLE = {"kind": "upsample", "sources": [1]}
NETWORKS = {
    "anchor": {
        "backbone": {"name": "darknet_tiny", "width": 0.01},
        "neck": {"name": "tiny_fpn"},
        "head": {"name": "anchor", "anchors": [[[8, 8]], [[16, 24]]]},
    },
    "grid": {
        "backbone": {"name": "fast_v1", "width": 0.01},
        "neck": {"name": "identity"},
        "head": {"name": "grid", "side": 2, "predictor": "conv"},
    },
    "imported": {
        "backbone": {"name": "imported", "layers": [CONV, POOL], "outputs": [1, 2]},
        "neck": {
            "name": "imported",
            "shapes": [[4, 16, 16], [4, 8, 8]],
            "layers": [UPSAMPLE, {"kind": "shortcut", "sources": [2, 0]}],
            "outputs": [3],
        },
        "head": {"name": "decoupled", "width": 0.1},
    },
}


def model(network):
    """A detector, and its manifest as plain data."""
    plain = {
        "format": 1,
        "class_names": ["猫", "${oc.env:HOME}"],
        "category_ids": [7, 9_000_000_000],
        "preprocessing": {"width": 64, "height": 32, "fit": "stretch", "fill": 0},
        "model": {"assigner": {"name": "cell"}, "loss": {"name": "yolov1"}, **NETWORKS[network]},
    }
    manifest = Manifest.parse(json.dumps(plain), network)
    plain["model"] = completed(manifest.model).model_dump(mode="json")
    return build_detector(manifest.model, manifest.task).eval(), plain


def write(folder, tensors, plain):
    path = folder / "model.safetensors"
    path.write_bytes(save(tensors, {"yolofw": json.dumps(plain)}))
    return path


def changed(plain, changes):
    plain = copy.deepcopy(plain)
    for dotted, value in changes.items():
        *parents, key = dotted.split(".")
        owner = plain
        for parent in parents:
            owner = owner[parent]
        owner[key] = value
    return plain


@pytest.mark.parametrize("network", NETWORKS)
def test_a_saved_model_comes_back_the_same_and_leaves_random_numbers_alone(network, tmp_path):
    detector, plain = model(network)
    manifest = Manifest.parse(json.dumps(plain), network)
    save_weights(tmp_path / "模型.safetensors", detector, manifest)
    images, random_state = torch.rand(1, 3, 32, 64), torch.get_rng_state()
    loaded, stored = load_weights(tmp_path / "模型.safetensors")
    assert stored == manifest
    assert stored.class_names[1] == "${oc.env:HOME}"
    assert torch.equal(torch.get_rng_state(), random_state)
    torch.testing.assert_close(loaded.maps(images), detector.maps(images), rtol=0, atol=0)
    assert all(each.requires_grad for each in loaded.parameters())


@pytest.mark.parametrize(
    ("network", "changes", "message"),
    [
        ("anchor", {"format": 2, "new": 1}, "format version 2.*Upgrade"),
        ("anchor", {"class_names": []}, "class_names"),
        ("anchor", {"class_names": ["a" * 2**23]}, "the limit"),
        ("anchor", {"category_ids": [1]}, "one id for each class"),
        ("anchor", {"preprocessing.width": 10**6}, "preprocessing.width"),
        ("anchor", {"preprocessing.height": 40}, "cannot be built"),
        ("anchor", {"model.neck.name": "os.system"}, "no neck named 'os.system'"),
        ("anchor", {"model.neck._target_": "os.system"}, "no option '_target_'"),
        ("anchor", {"model.backbone.width": 1}, "do not fit"),
        ("anchor", {"model.backbone.width": 10**6}, "model.backbone.width"),
        ("anchor", {"model.head.anchors": [[[1, 1]] * 1000] * 2}, "model.head.anchors"),
        ("anchor", {"model.head.anchors": [[[1, 1e300]]] * 2}, "model.head.anchors"),
        ("grid", {"model.head.side": 256, "model.head.predictor": "dense"}, "4 GiB"),
        ("imported", {"model.neck.layers": [UPSAMPLE | {"sources": [5]}]}, "cannot be built"),
        ("imported", {"model.neck.outputs": [99]}, "cannot be built"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_cause(network, changes, message, tmp_path):
    detector, plain = model(network)
    with pytest.raises(UserError, match=f"(?s){message}"):
        read_weights(write(tmp_path, detector.state_dict(), changed(plain, changes)))


def test_layers_without_weights_cannot_ask_for_unbounded_memory(tmp_path):
    detector, plain = model("imported")
    changes = {
        "model.neck.layers": [UPSAMPLE | {"sources": [source], "stride": 32} for source in (0, 2)],
        "preprocessing.width": 4096,  # though the neck says that its maps are small
    }
    with pytest.raises(UserError, match="4 GiB"):
        read_weights(write(tmp_path, detector.state_dict(), changed(plain, changes)))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda bias: None, "do not fit"),
        (lambda bias: bias[1:].clone(), "do not fit"),
        (lambda bias: bias.to(torch.float8_e5m2), "do not fit"),
        (lambda bias: bias * torch.nan, "NaN"),
    ],
    ids=["missing", "shape", "type", "diverged"],
)
def test_a_bad_tensor_is_named(damage, message, tmp_path):
    detector, plain = model("anchor")
    tensors = detector.state_dict()
    if (bias := damage(tensors.pop("head.outputs.0.bias"))) is not None:
        tensors["head.outputs.0.bias"] = bias
    with pytest.raises(UserError, match=f"{message}.*head.outputs.0.bias"):
        load_weights(write(tmp_path, tensors, plain))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_foreign_and_truncated_files_get_a_plain_message_and_run_nothing(tmp_path):
    detector, plain = model("anchor")
    path = write(tmp_path, detector.state_dict(), plain)
    for content in (
        b"",
        path.read_bytes()[:-1],
        b"\xff" * 64,
        pickle.dumps(Trap(tmp_path / "ran")),
    ):
        path.write_bytes(content)
        with pytest.raises(UserError, match="not a whole safetensors file"):
            load_weights(path)
    assert not (tmp_path / "ran").exists()

    path.write_bytes(save(detector.state_dict()))
    with pytest.raises(UserError, match="yolofw did not write it"):
        load_weights(path)


VALUES = [
    *(None, True, -1, 0, 1, 2, 3, 8, 33, 64, 256, 4096, 2**63, 10**400, 0.5, 1e-300, 1e300),
    *(float("nan"), "", "route", "square", "dense", "softmax", "identity", "darknet53", "\ud800"),
    *([], [0], [1, 1], [[1, 1]], {}, CONV, POOL, UPSAMPLE),
]


def places(value):
    """Every (container, key) within JSON data."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def check_mutated(random, folder, detector, plain):
    """A file with a changed manifest or changed bytes must be refused, or else run."""
    plain = copy.deepcopy(plain)
    changes = random.choice([0, 1, 1, 1, 2, 3])
    for _ in range(changes):
        container, key = random.choice(list(places(plain)))
        container[key] = copy.deepcopy(random.choice(VALUES))
        if random.random() < 0.1:
            del container[key]
    path = write(folder, detector.state_dict(), plain)
    if not changes:
        content = bytearray(path.read_bytes())
        content[random.randrange(int.from_bytes(content[:8], "little"))] = random.randrange(256)
        path.write_bytes(content)
    try:
        loaded, manifest = load_weights(path)
    except UserError:
        return False
    size = manifest.preprocessing
    with torch.no_grad():
        predictions = loaded.fused()(torch.rand(1, 3, size.height, size.width))
    assert predictions.boxes().isfinite().all()
    assert predictions.scores().shape[2] == len(manifest.class_names)
    return True


@pytest.fixture
def models(monkeypatch):
    monkeypatch.setattr("yolofw.model.weights.MAX_WORKING_BYTES", 2**24)
    return [model(network) for network in NETWORKS]


@settings(max_examples=100)
@given(st.integers(0, 2**32).map(Random))
def test_a_mutated_file_runs_or_is_refused(models, tmp_path_factory, random):
    check_mutated(random, tmp_path_factory.mktemp("fuzz"), *random.choice(models))
