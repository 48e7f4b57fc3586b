import os

# Tests run side by side, and their models are too small to gain from threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")

from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from yolofw.cli import main
from yolofw.data.generated import write_shapes

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("YOLOFW_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real datasets, Darknet files and reference values."""
    if not os.environ.get("YOLOFW_TEST_DATA"):
        pytest.skip("needs real data: set YOLOFW_TEST_DATA (see CONTRIBUTING.md)")
    return Path(os.environ["YOLOFW_TEST_DATA"]).resolve()


@pytest.fixture
def cli(capsys):
    """Run `yolofw ARGUMENTS...` in this process; gives exit code, standard output and error."""

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """A tiny dataset of generated pictures, in YOLO's format."""
    return write_shapes(
        tmp_path_factory.mktemp("data") / "shapes", (64, 48), train=10, val=5, test=3
    )


@pytest.fixture(scope="session")
def quick(shapes):
    """Overrides for a training that takes a fraction of a second."""
    narrow = ["model=yolov3_tiny", "model.backbone.width=0.03"]
    return [*narrow, f"data.path={shapes}", "image_size=64", "epochs=2", "batch_size=4"]
