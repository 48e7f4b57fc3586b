"""Talking to the other ranks. In a process on its own, each function here does the obvious."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

from yolofw.training.devices import TrainerOptions, choose_device
from yolofw.training.world import World

T = TypeVar("T")

_PATIENCE = timedelta(hours=1)  # the first rank may be downloading a dataset


@contextmanager
def joined(world: World, options: TrainerOptions) -> Iterator[None]:
    """Meet the other ranks. Lightning then finds the process group ready, and leaves it alone."""
    device = choose_device(options, world.local_rank)
    if device.type != "cpu":
        torch.accelerator.set_device_index(device)
    os.environ.setdefault("LOCAL_WORLD_SIZE", str(world.local_size))  # image caches share the RAM
    distributed.init_process_group(
        distributed.get_default_backend_for_device(device),
        world.meeting_place,
        _PATIENCE,
        world.size,
        world.rank,
    )
    yield
    distributed.destroy_process_group()  # not after an error, when it could wait for a lost rank


def gather(value: T) -> list[T]:
    """Each rank's value, in their order. It waits for them all."""
    if not _in_company():
        return [value]
    values = [value] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values


def copy_from_first_rank(tensors: Iterable[Tensor]) -> None:
    for tensor in tensors if _in_company() else ():
        dense = tensor.contiguous()
        distributed.broadcast(dense, 0)
        tensor.copy_(dense)


def share_batch_norm(network: nn.Module, device: torch.device) -> None:
    """Have each batch norm take its statistics from the images of all ranks."""
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if type(child) is not nn.BatchNorm2d:  # a subclass does more, which would be lost
                continue
            if device.type == "cpu":
                child.__class__ = _SharedBatchNorm
            else:
                setattr(parent, name, nn.SyncBatchNorm.convert_sync_batchnorm(child))


def _in_company() -> bool:
    return distributed.is_available() and distributed.is_initialized()


class _SharedBatchNorm(nn.BatchNorm2d):
    """torch's SyncBatchNorm needs a GPU. This needs equally many images on each rank."""

    def forward(self, maps: Tensor) -> Tensor:
        if not self.training or self.running_mean is None or self.running_var is None:
            return super().forward(maps)
        values, ranks = maps.float(), distributed.get_world_size()
        own = torch.stack(torch.var_mean(values, (0, 2, 3), correction=0)).double()
        mean, square = _Sum.apply(torch.stack([own[1], own[0] + own[1] ** 2])) / ranks
        mean, variance = mean.float(), (square - mean**2).float()
        count = ranks * maps.numel() / self.num_features
        self.running_mean.lerp_(mean.detach(), self.momentum or 0)
        self.running_var.lerp_(variance.detach() * count / (count - 1), self.momentum or 0)
        scale = torch.rsqrt(variance + self.eps) * (self.weight if self.affine else 1)
        shift = (self.bias if self.affine else 0) - mean * scale
        return torch.addcmul(shift[:, None, None], values, scale[:, None, None]).to(maps.dtype)


class _Sum(torch.autograd.Function):
    """The sum over all ranks. So is its gradient."""

    @staticmethod
    def forward(context: Any, tensor: Tensor) -> Tensor:
        total = tensor.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _Sum.forward(context, gradients[0])
