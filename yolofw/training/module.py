"""The one LightningModule. It trains any detector with any assigner and loss."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor
from torch.utils.data import DataLoader

from yolofw.errors import RunFailedError
from yolofw.manifest import Manifest
from yolofw.metrics.torchmetric import DetectionScores
from yolofw.model.builder import build_criterion
from yolofw.model.contracts import Progress, Targets
from yolofw.model.detector import Detector, as_input
from yolofw.runs import Row
from yolofw.training import schedules
from yolofw.training.averaging import Average
from yolofw.training.checkpoints import Checkpoint, Header, optimiser_state
from yolofw.training.config import Config
from yolofw.training.distributed import copy_from_first_rank, gather
from yolofw.training.feed import Feed
from yolofw.training.loss_log import LossLog
from yolofw.training.optimisers import build_optimiser
from yolofw.training.validation import validate
from yolofw.training.world import World

_LOGGED_SCORES = ("map", "map50", "map75", "voc07")


class DetectionModule(LightningModule):
    def __init__(
        self, config: Config, manifest: Manifest, detector: Detector, feed: Feed, world: World
    ) -> None:
        super().__init__()
        self.config, self.manifest, self.feed, self.world = config, manifest, feed, world
        self.detector = detector
        self.average = Average(detector)
        self.criterion = build_criterion(manifest.model, detector.spec)
        self.network = torch.compile(detector.maps) if config.compile else detector.maps
        self.total_steps = config.epochs * feed.plan.steps
        self.history: list[Row] = []
        self.losses = LossLog(feed.dataset.splits["train"].files)
        self._first_step = 0
        self._resumed: Checkpoint | None = None

    @property
    def step(self) -> int:
        """Updates of the weights so far. Lightning counts only those since the run was resumed."""
        return self._first_step + self.global_step

    def train_dataloader(self) -> DataLoader[Any]:
        return self.feed.loader(lambda: len(self.history), self.device, self.world)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # A fused step would unscale float16 gradients itself, too late for clipping and for Muon.
        fused = self.trainer.precision != "16-mixed"
        optimiser = build_optimiser(self.detector, self.config.optim, fused=fused)
        if self._resumed:
            self._resumed.restore_optimiser(optimiser, self.detector)
            if self._resumed.header.scaler:
                self.trainer.precision_plugin.load_state_dict(self._resumed.header.scaler)
            self._resumed = None
        return optimiser

    def on_train_epoch_start(self) -> None:
        self._epoch_began = time.perf_counter()
        self.detector.train().backbone.train(not self.config.freeze_backbone)
        entropy = self.config.seed, len(self.history), self.world.rank
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))

    def training_step(self, batch: Any) -> Tensor:
        images, targets = as_input(batch.images), Targets(batch.boxes, batch.labels, batch.valid)
        step = self.step
        progress = Progress.at(step * self.config.batch_size, step / self.total_steps)
        predictions = self.detector.spec.read(
            self.network(images), images.shape[3], images.shape[2]
        )
        terms, matches = self.criterion(predictions, targets, progress)
        if self.config.optim.l1:
            weights = (each for each in self.detector.parameters() if each.ndim > 1)
            total = torch.stack([each.abs().sum() for each in weights]).sum()
            terms["weight_l1"] = self.config.optim.l1 * total

        left_out = (targets.valid & ~matches.matched).sum()
        logged = {f"loss_{name}": term for name, term in terms.items()}
        self.losses.add(
            logged | {"unmatched": left_out / targets.valid.sum().clamp(min=1)}, batch.indices
        )
        return torch.stack(list(terms.values())).sum() * self.config.optim.loss_scale

    def configure_gradient_clipping(self, optimizer: torch.optim.Optimizer, **_: Any) -> None:  # type: ignore[override]
        if self.config.optim.clip:
            weights = [weight for group in optimizer.param_groups for weight in group["params"]]
            torch.nn.utils.clip_grad_norm_(weights, self.config.optim.clip, foreach=True)

    def optimizer_step(self, epoch: int, batch_idx: int, optimizer: Any, *closure: Any) -> None:
        step = self.step
        self.rate = schedules.peak_rate(self.config, self.total_steps)
        self.rate *= schedules.rate_factor(self.config.schedule, step, self.total_steps)
        for group in optimizer.param_groups:
            group["lr"] = self.rate * group["rate_share"]
        super().optimizer_step(epoch, batch_idx, optimizer, *closure)
        self.average.update(self.detector, schedules.average_decay(self.config.average, step))

    def close_epoch(self) -> Row:
        """Validate if it is time to, and add the epoch's row to the history."""
        ranks = gather(self.losses.close_epoch())
        means = {name: sum(each[name] for each in ranks) / len(ranks) for name in ranks[0]}
        if not self.config.trainer.sync_batch_norm:
            copy_from_first_rank(self.average.buffers())
        if not torch.nn.utils.get_total_norm(list(self.detector.parameters())).isfinite():
            raise RunFailedError("Training stopped: the weights became NaN. Lower optim.lr.")

        epoch, plan = len(self.history) + 1, self.feed.plan
        held_out = len(self.feed.validation_images)
        due = schedules.validates_after(self.config, epoch, plan.steps * plan.batch_size, held_out)
        scores = self.evaluate(self.average.detector, "val").compute() if due else {}
        self.history.append(
            {
                "epoch": epoch,
                "loss": sum(value for name, value in means.items() if name.startswith("loss_")),
                **means,
                "lr": self.rate,
                **{name: scores.get(name) for name in _LOGGED_SCORES},
                "seconds": round(time.perf_counter() - self._epoch_began, 3),
            }
        )
        return self.history[-1]

    def evaluate(self, detector: Detector, name: str) -> DetectionScores:
        """Lightning's validation loop would pad ranks with repeats, or hang on an idle one."""
        images = self.feed.validation_images if name == "val" else self.feed.held_out(name)
        split, ranks = self.feed.dataset.splits[name], (self.world.rank, self.world.size)
        return validate(detector, self.manifest, split, images, *ranks)

    def checkpoint(self, path: Path) -> Checkpoint:
        header = Header(
            manifest=self.manifest,
            history=self.history,
            data_fingerprint=self.feed.dataset.fingerprints,
            scaler=self.trainer.precision_plugin.state_dict(),
        )
        parts = {
            "weights": self.detector.state_dict(),
            "average": self.average.detector.state_dict(),
            "optimiser": optimiser_state(self.trainer.optimizers[0], self.detector),
        }
        tensors = {f"{part}/{key}": each for part in parts for key, each in parts[part].items()}
        return Checkpoint(path, header, tensors)

    def restore(self, checkpoint: Checkpoint) -> None:
        self.detector.load_state_dict(checkpoint.part("weights"))
        self.average.detector.load_state_dict(checkpoint.part("average"))
        self.history = list(checkpoint.header.history)
        self._first_step = len(self.history) * self.feed.plan.steps
        self._resumed = checkpoint  # the optimiser does not exist yet
