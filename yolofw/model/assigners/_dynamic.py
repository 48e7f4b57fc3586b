"""What the assigners that follow the current predictions have in common."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from yolofw.model.contracts import HeadSpec, Matches, Targets, require


def require_free_boxes(head: HeadSpec) -> None:
    require(
        not any(level.anchors for level in head.levels) and head.classes == "sigmoid",
        "anchor-free boxes, which can reach an object from a distant cell, and sigmoid classes",
        "Set model/head=decoupled, or model/assigner=best_anchor for the anchor head, "
        "or model/assigner=cell for the grid head",
    )


def by_class(values: Tensor) -> Callable[[Tensor], Tensor]:
    """For values [B, N, C], a function from objects' labels [B, M] to their values [B, M, N]."""
    rows = values.transpose(1, 2).contiguous()
    images = torch.arange(len(values), device=values.device)[:, None]
    return lambda labels: rows[images, labels]


def compete(
    claim: Callable[[Targets], tuple[Tensor, Tensor, Tensor]], targets: Targets, slots: int
) -> Matches:
    """Let objects claim slots. One that is claimed twice goes to the object that suits it best.

    As in the originals, that may be an object that did not claim it. `claim` gets a few objects at
    a time, and gives their slots, which of those are valid, and how each slot suits them [B, M, N].
    """
    claimed, valid, merits, favourites, start = [], [], [], [], 0
    for objects in targets.chunks(slots):
        slot, wanted, merit = claim(objects)
        merit, favourite = (merit + torch.where(objects.valid, 0, -torch.inf)[..., None]).max(dim=1)
        claimed.append(slot)
        valid.append(wanted & objects.valid[..., None])
        merits.append(merit)
        favourites.append(start + favourite)
        start += slot.shape[1]
    best_chunk = torch.stack(merits, dim=-1).argmax(dim=-1, keepdim=True)
    favourite = torch.stack(favourites, dim=-1).gather(-1, best_chunk).squeeze(-1)

    slot = torch.cat(claimed, dim=1)
    ones = torch.ones_like(slot, dtype=targets.boxes.dtype)
    claims = Matches(slot, torch.cat(valid, dim=1), ones)
    contested = claims.take(claims.spread(ones, slots, "sum")) > 1
    owners = torch.where(contested, claims.take(favourite), claims.owners)
    return replace(claims.settled((owners == claims.owners).long(), slots), handed_to=owners)
