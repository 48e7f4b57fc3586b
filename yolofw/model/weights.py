"""The weights file: safetensors, with a manifest that rebuilds the model from the registry.

A file may come from anyone. Nothing that it describes is given memory until its outline, which
has shapes alone, has been found to match the file's tensors and to run within a limit.
"""

import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch.overrides import TorchFunctionMode

from yolofw.errors import UserError, describe
from yolofw.manifest import Manifest
from yolofw.model.builder import build_detector, completed, outline_detector
from yolofw.model.detector import Detector
from yolofw.model.tensor_file import TYPE_NAMES, write_tensors

MAX_WORKING_BYTES = 4 * 2**30
"""What a stored model may need for one image, beyond the size of its file."""

_MANIFEST_KEY = "yolofw"


def save_weights(path: Path, detector: Detector, manifest: Manifest) -> None:
    manifest = manifest.model_copy(update={"model": completed(manifest.model)})
    write_tensors(path, detector.state_dict(), {_MANIFEST_KEY: manifest.model_dump_json()})


def read_weights(path: Path) -> tuple[dict[str, torch.Tensor], Manifest]:
    """A file's tensors and its manifest, which is then safe to build."""
    if not path.is_file():
        raise UserError(f"There is no weights file at {path}.")
    try:
        with safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get(_MANIFEST_KEY)
            if text is None:
                raise UserError(f"{path} holds tensors, but yolofw did not write it: no manifest.")
            manifest = Manifest.parse(text, path)
            stored = {name: file.get_slice(name) for name in list(file.keys())}
            _check_tensors(stored, outline_stored(manifest, path, path.stat().st_size), path)
            return {name: file.get_tensor(name) for name in stored}, manifest
    except SafetensorError as error:
        raise UserError(f"{path} is not a whole safetensors file ({error!s:.200}).") from None


def load_weights(path: Path) -> tuple[Detector, Manifest]:
    """The detector that a file describes, in eval mode on the CPU."""
    tensors, manifest = read_weights(path)
    for name, tensor in tensors.items():
        if tensor.isnan().any():
            raise UserError(f"{path} holds NaN in '{name}'. Training diverged, or it is damaged.")
    with torch.random.fork_rng(devices=[]):
        detector = build_detector(manifest.model, manifest.task)
    detector.load_state_dict(tensors)
    return detector.eval(), manifest


def outline_stored(manifest: Manifest, source: object, stored_bytes: int) -> Detector:
    """The outline of a model that `source` describes, if it can be built and is not too large."""
    try:
        with torch.random.fork_rng(devices=[]), _MemoryLimit(stored_bytes + MAX_WORKING_BYTES):
            outline = outline_detector(manifest.model, manifest.task).requires_grad_(False).eval()
            size = manifest.preprocessing
            if size.width != size.height:  # the builder tries a square
                outline.maps(next(outline.parameters()).new_zeros(1, 3, size.height, size.width))
            return outline
    except Exception as error:  # options that are each valid can still upset any layer
        raise UserError(f"The model in {source} cannot be built. {describe(error):.600}") from error


def _check_tensors(stored: Mapping[str, Any], outline: Detector, path: Path) -> None:
    wanted = {name: list(tensor.shape) for name, tensor in outline.state_dict().items()}
    for name in sorted(wanted.keys() | stored.keys()):
        found = stored.get(name)
        is_numbers = found is not None and found.get_dtype() in TYPE_NAMES.values()
        if not is_numbers or stored[name].get_shape() != wanted.get(name):
            raise UserError(
                f"The tensors in {path} do not fit the model that it describes, first at "
                f"{name!r:.200}. The file is damaged, or a plugin has changed since it was written."
            )


class _MemoryLimit(TorchFunctionMode):
    """Refuses once the tensors made under it, and still alive, would pass `limit` bytes."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self.left = limit
        self._counted: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and result.layout == torch.strided:
            self._count(result.untyped_storage())
        return result

    def _count(self, storage: torch.UntypedStorage) -> None:
        if storage in self._counted:  # a view, or a result in place
            return
        self._counted.add(storage)
        self.left -= storage.nbytes()
        weakref.finalize(storage, self._release, storage.nbytes())
        if self.left < 0:
            raise UserError(
                f"For one image it needs over {MAX_WORKING_BYTES / 2**30:g} GiB more than its "
                "file holds, which is the limit."
            )

    def _release(self, size: int) -> None:
        self.left += size
