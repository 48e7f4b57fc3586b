import pytest

import yolofw
from tests.inference.support import write_model
from yolofw.cli import main
from yolofw.data.generated import write_shapes


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model") / "model.safetensors")


@pytest.fixture(scope="session")
def exports(weights, tmp_path_factory):
    folder = tmp_path_factory.mktemp("导出 (1)")
    paths = {"onnx": folder / "model.onnx", "openvino": folder / "model.xml"}
    for name, path in paths.items():
        assert main(["export", str(weights), "--format", name, "--out", str(path)]) == 0
    return paths


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A run that has learnt something, and its dataset, whose val split the run's seed chose."""
    folder = tmp_path_factory.mktemp("trained")
    data = write_shapes(folder / "data", (96, 80), train=60)
    run = yolofw.train(
        *("model=yolov3_tiny", "model.backbone.width=0.125", "image_size=96", "augment=light"),
        *(f"data.path={data}", "data.split_seed=5", "data.val_share=0.3", "epochs=1"),
        *("steps_per_epoch=200", "workers=0", f"run_dir={folder / 'run'}"),
    )
    assert run.metrics["map50"] > 0.3
    return run, data
