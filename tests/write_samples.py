"""Store a tiny sample of today's formats, for later releases to open.

After raising a format's version, run this once and commit the new folder beside the old ones:

    python -m tests.write_samples
"""

import shutil
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import yolofw
from yolofw.data.generated import write_shapes
from yolofw.experiments.compose import compose
from yolofw.manifest import WEIGHTS_FORMAT
from yolofw.reports.held_out import HELD_OUT_FORMAT
from yolofw.runs import RUN_FORMAT
from yolofw.training import job
from yolofw.training.checkpoints import CHECKPOINT_FORMAT

SAMPLES = Path(__file__).parent / "samples"
CURRENT = SAMPLES / (
    f"run{RUN_FORMAT}-weights{WEIGHTS_FORMAT}-checkpoint{CHECKPOINT_FORMAT}-held{HELD_OUT_FORMAT}"
)
IMAGE = "data/images/val/val_0000.jpg"
EPOCHS = 40


def write_samples(folder):
    """The dataset, a finished run, its twin before the last epoch, and what the weights find."""
    overrides = (
        "model=yolov3_tiny model.backbone.width=0.03 image_size=64 batch_size=4 augment=none"
    )
    overrides += f" epochs={EPOCHS} optim.lr=0.02 trainer=cpu trainer.precision=32 data.path=data"

    def interrupt(row):
        if row["epoch"] == EPOCHS - 1:
            raise KeyboardInterrupt

    with chdir(folder):
        write_shapes(Path("data"), (64, 48), train=8, val=3)
        config = compose(overrides.split())
        # Relative paths, so that nothing of this machine is stored.
        config = config.model_copy(update={"data": config.data.model_copy(update={"path": "data"})})
        run = job.start(config.model_copy(update={"run_dir": "finished"}))
        with suppress(KeyboardInterrupt):
            job.start(config.model_copy(update={"run_dir": "interrupted"}), [interrupt])
        found = yolofw.load(run.weights)(IMAGE, score=0.001)[:5]
        np.savetxt("found.txt", np.column_stack([found.boxes, found.scores, found.labels]), "%.4f")
    for pattern in ("*/.lock", "*/train.log", "*/*.png", "*/*.jpg", "finished/last.ckpt"):
        for file in folder.glob(pattern):
            file.unlink()


if __name__ == "__main__":
    if CURRENT.exists():
        raise SystemExit(f"{CURRENT} exists, and a stored sample is never rewritten.")
    with TemporaryDirectory() as scratch:
        write_samples(Path(scratch))
        shutil.copytree(scratch, CURRENT)
