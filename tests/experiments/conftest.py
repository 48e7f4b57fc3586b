import pytest

from tests.experiments.support import TROUBLE
from yolofw import backbones


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "wandb-home"))


@pytest.fixture
def troubled(shapes, tmp_path, monkeypatch):
    """Overrides for two epochs of three steps, on a backbone that takes `act`."""
    (tmp_path / "trouble.py").write_text(TROUBLE)
    monkeypatch.setenv("YOLOFW_PLUGINS", str(tmp_path / "trouble.py"))
    monkeypatch.setenv("TROUBLE_GATE", str(tmp_path / "gate"))
    yield [
        *("model=yolov3_tiny", "model/backbone=trouble", "model.neck.width=0.1"),
        *(f"data.path={shapes}", "image_size=64", "epochs=2", "batch_size=4"),
    ]
    backbones._parts.pop("trouble", None)
