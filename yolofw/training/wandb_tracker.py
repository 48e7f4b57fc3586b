"""One Weights & Biases run for one run folder."""

import os
import secrets
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import wandb

from yolofw.errors import UserError
from yolofw.files import write_atomically
from yolofw.reports.held_out import DRAWN_SCORE, read_held_out, read_sample
from yolofw.runs import Result, Run
from yolofw.training.tracking import closing_scores

if TYPE_CHECKING:
    from yolofw.training.config import Config

_UPLOAD_SECONDS = 600


def check_key() -> None:
    """Left to itself, wandb would wait at a prompt for as long as nobody looks."""
    try:
        if wandb.run is not None or wandb.login(prompt=False, verify=False):
            return
        cause = "there is none"
    except wandb.Error as error:
        cause = f"it refuses the one it found ({error})"
    raise UserError(
        f"W&B needs an API key, and {cause}. Run `wandb login` or set WANDB_API_KEY. "
        "Or set logger.offline=true, and upload later with `wandb sync`."
    )


class WandbTracker:
    def __init__(self, config: "Config", run: Run) -> None:
        options, self.run = config.logger, run
        self.remote = wandb.init(
            id=_lasting_id(run),
            resume="allow" if options.is_online else None,
            reinit="create_new",  # by default, init hands back whichever run is still open
            mode="offline" if options.offline else None,
            dir=run.path,
            name=run.path.name,
            project=options.project or os.environ.get("WANDB_PROJECT", "yolofw"),
            entity=options.entity,
            group=options.group,
            tags=options.tags,
            config=config.model_dump(mode="json"),
            allow_val_change=True,
            save_code=False,
            settings=wandb.Settings(console="off", quiet=True, finish_timeout=_UPLOAD_SECONDS),
        )
        # W&B's own step starts again from zero when an offline run is resumed.
        self.remote.define_metric("*", step_metric="epoch")

    def log_epoch(self, row: Mapping[str, float]) -> None:
        self.remote.log(dict(row))

    def log_outcome(self, result: Result) -> None:
        self.remote.summary.update(closing_scores(result))
        weights = wandb.Artifact(f"model-{self.remote.id}", "model")
        weights.add_file(str(self.run.weights), skip_cache=True, policy="immutable")
        self.remote.log_artifact(weights, aliases=["best"])
        self.remote.log({"per_class": _class_table(result), "predictions": _pictures(self.run)})

    def close(self, result: Result) -> None:
        self.remote.summary.update({"status": result.status, "error": result.error})
        self.remote.finish(exit_code=int(result.status != "finished"))


def _lasting_id(run: Run) -> str:
    file = run.path / "wandb" / "id"
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        write_atomically(file, secrets.token_hex(6))
    return file.read_text().strip()


def _class_table(result: Result) -> wandb.Table:
    classes = (result.metrics or {})["per_class"]
    columns = ["class", *next(iter(classes.values()))]
    return wandb.Table(columns, [[name, *scores.values()] for name, scores in classes.items()])


def _pictures(run: Run) -> list[wandb.Image]:
    held_out = read_held_out(run, "val")
    names = dict(enumerate(held_out.class_names))
    pictures = []
    for image in held_out.samples:
        size = np.tile(held_out.split.sizes[image], 2)
        objects, found = held_out.split.objects_of(image), held_out.detections[image]
        found = found[found.scores >= DRAWN_SCORE]
        predictions = [
            _box(box / size, label) | {"scores": {"score": float(score)}}
            for box, label, score in zip(found.boxes, found.labels, found.scores, strict=True)
        ]
        labels = list(map(_box, objects.boxes / size, objects.labels))
        layers = {
            layer: {"box_data": boxes, "class_labels": names}
            for layer, boxes in {"predictions": predictions, "labels": labels}.items()
        }
        sample, caption = read_sample(run, "val", image), str(held_out.split.files[image])
        pictures.append(wandb.Image(sample, caption=caption, boxes=layers, file_type="jpg"))
    return pictures


def _box(shares: np.ndarray, label: np.integer) -> dict[str, Any]:
    """wandb takes Python's numbers only, and corners as shares of the image's sides."""
    position = dict(zip(("minX", "minY", "maxX", "maxY"), shares.tolist(), strict=True))
    return {"position": position, "class_id": int(label)}
