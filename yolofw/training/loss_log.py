"""An epoch's losses, collected without making the device wait at each step."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from yolofw.errors import RunFailedError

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
        means, self._rows = np.mean(self._rows, axis=0, dtype=np.float64), []
        return dict(zip(self._names, means.tolist(), strict=True))

    def _look(self) -> None:
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        rows = torch.stack([values for values, _ in waiting]).cpu().numpy()
        for row, (_, images) in zip(rows, waiting, strict=True):
            if broken := [
                name for name, x in zip(self._names, row, strict=True) if not np.isfinite(x)
            ]:
                files = "".join(f"\n  {file}" for file in self._files[sorted(set(images))])
                raise RunFailedError(
                    f"Training stopped: {', '.join(broken)} became infinite or NaN. "
                    f"Lower optim.lr, or set trainer.precision=32. The batch was made from:{files}"
                )
        self._rows.extend(rows)
