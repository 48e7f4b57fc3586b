"""A dataset as training takes it: augmented batches, and held-out images as `predict` sees them."""

import math
import os
import sys
from collections.abc import Callable
from typing import Any

import cv2
import torch
from torch.utils.data import DataLoader

from yolofw.data.augment import Augmenter
from yolofw.data.batches import Batches, BatchPlan, RankSampler
from yolofw.data.dataset import Dataset
from yolofw.data.generated import demo_folder
from yolofw.data.image_cache import ResizedImages
from yolofw.data.opening import open_dataset
from yolofw.errors import UserError
from yolofw.training.config import Config
from yolofw.training.input_sizes import InputSizes
from yolofw.training.world import World


def open_training_data(config: Config) -> Dataset:
    options = config.data
    if options.path is None and options.name is None:
        options = options.model_copy(update={"path": str(demo_folder())})
    return open_dataset(options, for_training=True)


def accumulation(config: Config, devices: int) -> int:
    """Into how many equal pieces a device cuts its share of a batch."""
    share, odd = divmod(config.batch_size, devices)
    if odd:
        raise UserError(
            f"{devices} devices cannot share a batch of {config.batch_size} evenly. "
            f"Set batch_size={(share + 1) * devices}."
        )
    fewest = math.ceil(share / (config.micro_batch_size or share))
    return next(pieces for pieces in range(fewest, share + 1) if share % pieces == 0)


class Feed:
    def __init__(self, config: Config, dataset: Dataset, sizes: InputSizes) -> None:
        options, side = sizes.settle(config.augment), config.image_size
        self.config, self.dataset = config, dataset
        split, preprocessing = dataset.splits["train"], config.preprocessing
        images = ResizedImages(split, preprocessing, cache=config.cache)
        self.batches = Batches(Augmenter(split, images, options, preprocessing.fill), config.seed)
        self.validation_images = self.held_out("val", cache=config.cache)
        self.plan = BatchPlan(
            len(split),
            config.batch_size,
            config.epochs,
            config.seed,
            options,
            sizes.canvas_for(images.sizes, side) if options.rectangular else (side, side),
            sizes.step or 32,
            config.steps_per_epoch,
        )

    def held_out(self, name: str, *, cache: bool = False) -> ResizedImages:
        split = self.dataset.splits[name]
        return ResizedImages(split, self.config.preprocessing, cache=cache, exact=True)

    def loader(
        self,
        current_epoch: Callable[[], int],
        device: torch.device,
        world: World,
    ) -> DataLoader[Any]:
        workers = self.config.workers
        if workers is None:  # on a CPU, the step has better use for every core
            workers = (
                0 if device.type == "cpu" else min((os.cpu_count() or 1) // world.local_size, 8)
            )
        pieces = accumulation(self.config, world.size)
        return DataLoader(
            self.batches,  # type: ignore[arg-type]
            batch_size=None,
            sampler=RankSampler(self.plan, current_epoch, world.rank, world.size, pieces),
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=device.type == "cuda",
            worker_init_fn=_set_up_worker,
            generator=torch.Generator(),  # else each new iterator draws from dropout's stream
        )


def _set_up_worker(worker: int) -> None:
    cv2.setNumThreads(0)
    # Errors in a batch go to the trainer. This hook only hears of a hand-over that a signal cut.
    sys.excepthook = lambda *_: None
