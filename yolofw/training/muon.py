"""Muon for hidden convolutions, and AdamW for the rest.

Muon (Jordan et al., 2024) replaces a weight matrix's momentum by the nearest orthogonal matrix, so
that rare directions learn as fast as common ones. torch's own takes 2-D weights only, one at a
time and always in bfloat16, which most processors emulate very slowly.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from yolofw.training.devices import has_fast_bfloat16


class MuonWithAdamW(torch.optim.AdamW):
    """AdamW, except for the groups that have a `muon_momentum` and a `muon_limit`."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        for group in self.param_groups:
            if "muon_momentum" in group:
                self._muon_step(group)
        super().step()
        return loss

    @torch.no_grad()
    def _muon_step(self, group: dict[str, Any]) -> None:
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)

        beta, rate = group["muon_momentum"], group["lr"]
        for weights in by_shape.values():
            # Channels last, as the weights lie in memory.
            gradient = torch.stack([weight.grad.movedim(1, -1) for weight in weights])
            state = self.state[weights[0]]
            if not state:
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(gradient))
            momentum = state["momentum"].lerp_(gradient, 1 - beta)
            ahead = gradient.lerp_(momentum, beta).flatten(2)
            matrices = orthogonalise(_in_bands(ahead, group["muon_limit"]))
            updates = matrices.to(gradient.dtype).reshape(gradient.shape).movedim(-1, 2)
            # This gives the update AdamW's typical size, so that one learning rate serves both.
            size = 0.2 * math.sqrt(max(matrices.shape[1:]))
            torch._foreach_mul_(weights, 1 - rate * group["weight_decay"])
            torch._foreach_add_(weights, updates.unbind(), alpha=-rate * size)
            for weight in weights:
                weight.grad = None  # AdamW passes over these


def _in_bands(matrices: Tensor, limit: int) -> Tensor:
    """Cut wide matrices into equal bands of rows: cost grows with the shorter side, squared."""
    _, rows, columns = matrices.shape
    if min(rows, columns) <= limit:
        return matrices
    band = next(band for band in range(limit, 0, -1) if rows % band == 0)
    return matrices.reshape(-1, band, columns)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of matrices [count, rows, columns] near 1, by Newton-Schulz."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-12)
    x = x.to(torch.bfloat16 if has_fast_bfloat16(x.device) else torch.float32)
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x.mT if tall else x
