"""A detector as two ONNX graphs: the network, and the decoder that follows it."""

import io
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from yolofw.errors import RunFailedError, UserError, import_extra
from yolofw.manifest import Preprocessing
from yolofw.model.detector import Detector

onnx = import_extra("onnx", "onnx")
optimizer = import_extra("onnxscript.optimizer", "onnx")

OPSETS = range(11, 24)
DEFAULT_OPSET = 17
# torch's newer exporter writes nothing older, whatever it is asked. Boards often need 11 to 13.
_FIRST_DYNAMO_OPSET = 18
_LARGEST_FOLDED = 2**24
"""Elements. A grid of slots must fold into constants, however large the input."""

Graph = Any
"""An `onnx.ModelProto`."""


@dataclass(frozen=True)
class Graphs:
    network: Graph
    """From `images` [B, 3, H, W] to the head's raw maps, `map0` being the finest."""
    decoder: Graph
    """From those maps to `boxes` [B, N, 4] and `scores` [B, N, C]."""


def trace(detector: Detector, size: Preprocessing, opset: int, dynamic_batch: bool) -> Graphs:
    if opset not in OPSETS:
        raise UserError(f"The opset must be from {OPSETS[0]} to {OPSETS[-1]}, not {opset}.")
    detector = detector.fused()
    # From an example of one image, an exporter may conclude that there is always one.
    images = torch.zeros(2 if dynamic_batch else 1, 3, size.height, size.width)
    maps = detector.maps(images)
    names = [f"map{level}" for level in range(len(maps))]

    def decode(*maps: Tensor) -> tuple[Tensor, Tensor]:
        predictions = detector.spec.read(list(maps), size.width, size.height)
        return predictions.boxes(), predictions.scores()

    network = _Module(lambda images: tuple(detector.maps(images)), detector)
    inputs = dict(zip(names, maps, strict=True))
    return Graphs(
        _to_onnx(network, {"images": images}, names, opset, dynamic_batch),
        _to_onnx(_Module(decode), inputs, ["boxes", "scores"], opset, dynamic_batch),
    )


def join(network: Graph, decoder: Graph) -> Graph:
    """One graph, in which the network's outputs feed the decoder."""
    decoder = onnx.compose.add_prefix(
        decoder, "decoder/", rename_inputs=False, rename_outputs=False
    )
    joined = onnx.ModelProto()
    joined.CopyFrom(network)
    del joined.graph.output[:]
    for field in ("node", "initializer", "value_info", "output"):
        getattr(joined.graph, field).extend(getattr(decoder.graph, field))
    return joined


def operators(graph: Graph) -> Counter[str]:
    return Counter(node.op_type for node in graph.graph.node)


class _Module(nn.Module):
    """A function as the module that exporters want, owning the weights that it uses."""

    def __init__(self, function: Callable[..., Any], owner: nn.Module | None = None) -> None:
        super().__init__()
        self.function, self.model = function, owner
        self.eval()

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


class _PlainReshapes(TorchFunctionMode):
    """The older exporter has no `unflatten` before opset 13, and loses track of shapes in both."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if func in (Tensor.flatten, Tensor.unflatten):
            return args[0].reshape(-1, *map(int, result.shape[1:]))
        return result


def _to_onnx(
    module: nn.Module,
    inputs: dict[str, Tensor],
    outputs: Sequence[str],
    opset: int,
    dynamic_batch: bool,
) -> Graph:
    examples = tuple(inputs.values())
    common: dict[str, Any] = {
        "input_names": list(inputs),
        "output_names": list(outputs),
        "opset_version": opset,
    }
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the export is checked by its results
            if opset >= _FIRST_DYNAMO_OPSET:
                shapes = (tuple({0: "batch"} for _ in inputs),) if dynamic_batch else None
                program = torch.onnx.export(
                    module, examples, dynamic_shapes=shapes, verbose=False, **common
                )
                graph = program.model_proto  # type: ignore[union-attr]
            else:
                file: Any = io.BytesIO()
                axes = {name: {0: "batch"} for name in (*inputs, *outputs) if dynamic_batch}
                # Its log cannot be turned off, and prints the whole graph after an error.
                with _PlainReshapes(), mock.patch.object(torch._C, "_jit_onnx_log", create=True):
                    torch.onnx.export(
                        module, examples, file, dynamo=False, dynamic_axes=axes, **common
                    )
                graph = onnx.load_from_string(file.getvalue())
    except RuntimeError as error:
        advice = f"Try --opset {_FIRST_DYNAMO_OPSET}" if opset < _FIRST_DYNAMO_OPSET else ""
        reason = str(error.__cause__ or error).strip().splitlines()[0]
        raise UserError(
            f"torch cannot write this model at opset {opset}: {reason}\n"
            f"{advice or 'Try another opset'}, or replace that operation in its part."
        ) from error
    graph = optimizer.optimize(
        graph, input_size_limit=_LARGEST_FOLDED, output_size_limit=_LARGEST_FOLDED
    )
    written = next(each.version for each in graph.opset_import if not each.domain)
    if written != opset:
        raise RunFailedError(f"torch wrote opset {written} for opset {opset}. Try {written}.")
    _forget_origin(graph)
    return graph


def _forget_origin(message: Any) -> None:
    """Exporters note the source file and line of each node, with this machine's paths."""
    for field, value in message.ListFields() if not isinstance(message, onnx.TensorProto) else ():
        if field.message_type:
            for child in value if field.is_repeated else [value]:
                _forget_origin(child)
    for name in ("doc_string", "metadata_props"):
        if hasattr(message, name):
            message.ClearField(name)
