"""Whatever a file holds, it is opened properly or refused with a message."""

import struct
from contextlib import suppress
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.darknet import networks
from tests.darknet.support import HEADER, our_rows, random_image, write_pair
from yolofw.darknet.export import export_darknet
from yolofw.darknet.importing import import_darknet
from yolofw.darknet.initialise import load_darknet_weights
from yolofw.darknet.network import read_network
from yolofw.darknet.weights import count_floats, stored_tensors
from yolofw.errors import UserError
from yolofw.model.layer_graph import LayerGraph
from yolofw.model.weights import load_weights, save_weights

TEXTS = [*networks.ORIGINAL.values(), networks.LATER, networks.BATCHNORM]
LINES = sorted({line for text in TEXTS for line in text.splitlines()})
VALUES = [
    *map(str, [-3, -2, -1, 0, 1, 2, 3, 4, 5, 7, 8, 16, 33, 48, 64, 96, 4096, 2**20, 2**31 - 1]),
    *("", ",", "1,2", "-1,-1", "0,0,0", ".5", "1e-300", "1e999", "nan", "9" * 5000, "٣", "\0"),
]
seeds = st.integers(0, 2**32).map(Random)


def mutated_cfg(random):
    lines = random.choice(TEXTS).splitlines()
    for _ in range(random.choice([1, 1, 2, 3])):
        place = random.randrange(len(lines))
        changed = f"{lines[place].partition('=')[0]}={random.choice(VALUES)}"
        added = [random.choice(LINES), lines[place]]
        cut = lines[place][: random.randrange(8)]
        lines[place : place + 1] = random.choice([[changed], [changed], added, added, [], [cut]])
    return "\n".join(lines)


def check_cfg(random, folder):
    """A cfg that is taken must also run, be stored, and come back from an export unchanged."""
    cfg, weights = folder / "net.cfg", folder / "net.weights"
    cfg.write_text(mutated_cfg(random), encoding="utf-8")
    try:
        network = read_network(cfg)
        with torch.device("meta"):
            graph = LayerGraph(network.shapes[:1], network.layers, [0])
        count = count_floats(stored_tensors(graph, f"layers.{i}") for i in range(len(graph.plan)))
        values = np.random.default_rng(0).uniform(0.01, 0.1, min(count, 100_000))
        weights.write_bytes(HEADER + values.astype("<f4").tobytes())
        detector, manifest = import_darknet(cfg, weights)
    except UserError:
        return False
    save_weights(folder / "net.safetensors", detector, manifest)
    again, _ = import_darknet(*export_darknet(*load_weights(folder / "net.safetensors"), folder))
    image = random_image(manifest)
    np.testing.assert_allclose(our_rows(again, image), our_rows(detector, image), 1e-3, 1e-6)
    return True


def mutated_weights(random, content):
    version = struct.pack("<3i", *random.choices([-(2**31), -1, 0, 1, 2, 1000, 2**31 - 1], k=3))
    place = random.randrange(len(content))
    return random.choice(
        [
            version + content[12:],
            version + content[16:],
            content[:place],
            content[: place // 4 * 4],
            content + bytes(4 * random.randrange(20)),
            content[:place] + random.randbytes(8) + content[place + 8 :],
        ]
    )


def check_weights(random, folder, cfg, content, detector):
    weights = folder / "mutated.weights"
    weights.write_bytes(mutated_weights(random, content))
    with suppress(UserError):
        load_darknet_weights(detector, weights)
        detector, _ = import_darknet(cfg, weights)
    assert all(tensor.isfinite().all() for tensor in detector.state_dict().values())


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    cfg, weights = write_pair(tmp_path_factory.mktemp("sound"), networks.TWO_LAYERS)
    return cfg, weights.read_bytes(), import_darknet(cfg, weights)[0]


@settings(max_examples=120)
@given(seeds)
def test_a_mutated_cfg_works_or_is_refused(tmp_path_factory, monkeypatch, random):
    monkeypatch.setattr("yolofw.model.weights.MAX_WORKING_BYTES", 2**24)
    check_cfg(random, tmp_path_factory.mktemp("cfg"))


@given(seeds)
def test_mutated_weights_load_as_finite_numbers_or_are_refused(sound, tmp_path_factory, random):
    check_weights(random, tmp_path_factory.mktemp("weights"), *sound)


def test_a_short_cfg_cannot_ask_for_gigabytes(tmp_path):
    cfg, weights = write_pair(tmp_path, networks.ONE_LAYER)
    wide = "[route]\nlayers=" + ",".join(["-1"] * 32) + "\n"
    layers = "[dropout]\n" + wide + "[dropout]\n[route]\nlayers=-1\ngroups=32\n[convolutional]"
    cfg.write_text(networks.ONE_LAYER.replace("=32", "=4096").replace("[convolutional]", layers))
    with pytest.raises(UserError, match="4 GiB"):
        import_darknet(cfg, weights)
