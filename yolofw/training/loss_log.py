"""An epoch's losses, collected without making the device wait at each step."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from yolofw.errors import RunFailedError
from yolofw.training.distributed import gather

_STEPS_BETWEEN_LOOKS = 32


class LossLog:
    """Averages named values over an epoch, and stops the run at one that is not finite."""

    def __init__(self, files: np.ndarray) -> None:
        self._files = files
        self._names: list[str] = []
        self._waiting: list[tuple[Tensor, Sequence[int]]] = []
        self._rows: list[np.ndarray] = []

    def add(self, values: dict[str, Tensor], images: Sequence[int]) -> None:
        self._names = list(values)
        self._waiting.append((torch.stack(list(values.values())).detach(), images))
        if len(self._waiting) == _STEPS_BETWEEN_LOOKS:
            self._look()

    def close_epoch(self) -> dict[str, float]:
        self._look()
        means, self._rows = np.array(self._rows, np.float64).mean(axis=0), []
        return dict(zip(self._names, means.tolist(), strict=True))

    def _look(self) -> None:
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        rows = torch.stack([values for values, _ in waiting]).cpu().numpy()
        steps = np.flatnonzero(~np.isfinite(rows).all(axis=1))
        own = [(step, rows[step], waiting[step][1]) for step in steps]
        # A step later every rank has NaN, so all must blame the earliest batch of any of them.
        if faults := [fault for of_rank in gather(own) for fault in of_rank]:
            _, row, images = min(faults, key=lambda fault: fault[0])
            broken = ", ".join(np.array(self._names)[~np.isfinite(row)])
            files = "".join(f"\n  {file}" for file in self._files[sorted(set(images))])
            raise RunFailedError(
                f"Training stopped: {broken} became infinite or NaN. "
                f"Lower optim.lr, or set trainer.precision=32. The batch was made from:{files}"
            )
        self._rows.extend(rows)
