import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder


def test_the_wheel_trains_away_from_the_checkout(quick, tmp_path):
    builder = WheelBuilder(str(Path(__file__).parents[1]))
    (wheel,) = builder.build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        assert {name.partition("-")[0].partition("/")[0] for name in archive.namelist()} == {
            "yolofw"
        }

    code = "import sys, yolofw.experiments.store as s; print(s.CONF); s.yolofw.train(*sys.argv[1:])"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    command = [sys.executable, "-c", code, *quick]
    conf = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert Path(conf.strip()) == tmp_path / "site/yolofw/conf"
    assert len(list(tmp_path.glob("runs/*/best.safetensors"))) == 1
