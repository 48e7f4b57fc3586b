"""The weights file: safetensors, with a manifest that rebuilds the model from the registry."""

from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from yolofw.errors import UserError
from yolofw.files import write_atomically
from yolofw.manifest import Manifest
from yolofw.model.builder import build_detector, completed, outline_detector
from yolofw.model.detector import Detector

_MANIFEST_KEY = "yolofw"


def save_weights(path: Path, detector: Detector, manifest: Manifest) -> None:
    manifest = manifest.model_copy(update={"model": completed(manifest.model)})
    tensors = {
        name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in detector.state_dict().items()
    }
    write_atomically(path, save(tensors, {_MANIFEST_KEY: manifest.model_dump_json()}))


def read_weights(path: Path) -> tuple[dict[str, torch.Tensor], Manifest]:
    """A file's tensors and manifest, with nothing built."""
    if not path.is_file():
        raise UserError(f"There is no weights file at {path}.")
    try:
        with safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get(_MANIFEST_KEY)
            if text is None:
                raise UserError(f"{path} holds tensors, but yolofw did not write it: no manifest.")
            manifest = Manifest.parse(text, path)
            return {name: file.get_tensor(name) for name in list(file.keys())}, manifest
    except SafetensorError as error:
        raise UserError(f"{path} is not a whole safetensors file ({error}).") from None


def load_weights(path: Path) -> tuple[Detector, Manifest]:
    """The detector that a file describes, in eval mode on the CPU."""
    tensors, manifest = read_weights(path)
    # Shapes first: a manifest must not make us allocate more than its file holds.
    wanted = outline_stored(manifest).state_dict()
    for name in sorted(wanted.keys() | tensors.keys()):
        if name not in wanted or name not in tensors or wanted[name].shape != tensors[name].shape:
            raise UserError(
                f"The tensors in {path} do not fit the model that it describes, first at '{name}'. "
                "The file is damaged, or a plugin has changed since it was written."
            )
    with torch.random.fork_rng(devices=[]):
        detector = build_detector(manifest.model, manifest.task)
    detector.load_state_dict(tensors)
    return detector.eval(), manifest


def outline_stored(manifest: Manifest) -> Detector:
    """The shapes of a model that a file describes, with none of its memory."""
    return outline_detector(manifest.model, manifest.task)
