"""What commonly ends a training, in words that say what to do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from yolofw.errors import RunFailedError

USE_LESS_MEMORY = (
    "Lower micro_batch_size, which keeps the batch by accumulating gradients, or lower image_size "
    "or workers, or set cache=false."
)

_OUT_OF_MEMORY = re.compile("out of memory|allocate memory|is killed by signal: Killed")
_LOST_RANK = re.compile("Connection (closed|reset) by peer|gloo/transport")


class LostRankError(RunFailedError):
    """What the other ranks see when one of them ends."""


@contextmanager
def explaining_failures(*, files: bool = True) -> Iterator[None]:
    """`files` is for a job that has begun, and so has a checkpoint to speak of."""
    try:
        yield
    except OSError as error:
        if not files or error.filename is None:
            raise
        raise RunFailedError(
            f"Training stopped: {error.filename}: {error.strerror}. The last checkpoint is kept: "
            "mend this, and finish with `yolofw resume`."
        ) from error
    except (MemoryError, RuntimeError) as error:
        is_typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if is_typed or _OUT_OF_MEMORY.search(str(error)):
            raise RunFailedError(f"Training ran out of memory. {USE_LESS_MEMORY}") from error
        if _LOST_RANK.search(str(error)):
            raise LostRankError("Training stopped: another rank has gone. See its log.") from error
        raise
    except ValueError as error:
        if "more than 1 value per channel" not in str(error):
            raise
        raise RunFailedError(
            "Batch norm cannot train on one image whose coarsest map is one cell. "
            "Raise batch_size, micro_batch_size or image_size."
        ) from error
