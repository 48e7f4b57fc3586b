"""Writing safetensors files, for weights and checkpoints. The library reads them.

Its own writers do not serve: `save` holds two more copies of everything, and `save_file` makes a
file that only its owner can read, leaves a stray one when killed, and refuses tied weights.
"""

import json
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from yolofw.files import atomic_file

TYPE_NAMES = {
    torch.float64: "F64",
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.int64: "I64",
    torch.int32: "I32",
    torch.int16: "I16",
    torch.int8: "I8",
    torch.uint8: "U8",
    torch.bool: "BOOL",
}


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    # The widest numbers first, so that all are aligned.
    ordered = sorted(tensors.items(), key=lambda item: -item[1].itemsize)
    index: dict[str, object] = {"__metadata__": metadata}
    start = 0
    for name, tensor in ordered:
        end = start + tensor.nbytes
        dtype = TYPE_NAMES[tensor.dtype]
        index[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": (start, end)}
        start = end
    text = json.dumps(index).encode()
    text += b" " * (-len(text) % 8)
    with atomic_file(path) as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _, tensor in ordered:
            dense = tensor.cpu().contiguous()
            file.write(dense.as_strided([dense.numel()], [1]).view(torch.uint8).numpy().data)
