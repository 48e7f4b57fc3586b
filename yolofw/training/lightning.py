"""Lightning's Trainer, set to do the steps and nothing else: no launching, files or signals."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from yolofw.training.devices import choose_precision
from yolofw.training.feed import accumulation
from yolofw.training.module import DetectionModule
from yolofw.training.world import World


def run_epochs(module: DetectionModule, device: torch.device, callbacks: list[Callback]) -> None:
    """Train for the epochs that the module's history lacks."""
    config, world = module.config, module.world
    with _contained():
        trainer = Trainer(
            accelerator=device.type,
            devices=1 if device.index is None else [device.index],
            num_nodes=world.size,
            strategy=_data_parallel(module) if world.size > 1 else "auto",
            plugins=[_Environment(world)],
            precision=choose_precision(config.trainer, device),
            max_epochs=config.epochs - len(module.history),
            accumulate_grad_batches=accumulation(config, world.size),
            callbacks=callbacks,
            benchmark=not config.augment.multi_scale,
            use_distributed_sampler=False,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            # Under SLURM it would resume from any hpc_ckpt_*.ckpt in this folder. It writes none.
            default_root_dir=Path(__file__).parent,
        )
        # Its SIGTERM handler exits with 0, and waits for ranks that may never come.
        trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
        try:
            trainer.fit(module)
        except SystemExit as stop:
            if isinstance(stop.__context__, KeyboardInterrupt):  # which it turns into exit code 1
                raise stop.__context__ from None
            raise


def _data_parallel(module: DetectionModule) -> DDPStrategy:
    # Looking for unused weights also stops DDP from regrouping its sums after the first step,
    # which would round a resumed run's first step differently. It warns unless it finds one.
    module.never_used = torch.nn.Parameter(torch.zeros(1))
    return DDPStrategy(broadcast_buffers=False, find_unused_parameters=True)


class _Environment(LightningEnvironment):
    """Each rank as a node with one device. Left to itself, Lightning would guess from variables."""

    def __init__(self, world: World) -> None:
        super().__init__()
        self._world = world

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def node_rank(self) -> int:
        return self._world.rank

    def local_rank(self) -> int:
        return 0

    def teardown(self) -> None:
        """The parent class deletes WORLD_SIZE."""


@contextmanager
def _contained() -> Iterator[None]:
    """Silence advice that does not apply here, and put back what Lightning sets for the process."""
    loggers = map(logging.getLogger, ("pytorch_lightning", "lightning_fabric"))
    levels, benchmark = {each: each.level for each in loggers}, torch.backends.cudnn.benchmark
    try:
        for each in levels:
            each.setLevel(logging.WARNING)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PossibleUserWarning)
            warnings.filterwarnings("ignore", ".*(LeafSpec|broadcast_buffers|find_unused_param).*")
            yield
    finally:
        torch.backends.cudnn.benchmark = benchmark
        for each, level in levels.items():
            each.setLevel(level)
