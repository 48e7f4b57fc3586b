"""What differs between the export formats: converting, quantising, joining and saving."""

import io
import logging
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from yolofw.errors import import_extra
from yolofw.inference import graphs
from yolofw.inference.exported import METADATA_KEY, ExportInfo, as_graph_input
from yolofw.inference.graphs import Graph


class Format(Protocol):
    """A model is whatever the format's own library holds one in."""

    def convert(self, graph: Graph) -> Any: ...

    def quantise(self, network: Any, canvases: Sequence[np.ndarray]) -> Any:
        """INT8 weights and activations, calibrated on canvases [H, W, 3]. Outputs stay float."""

    def join(self, network: Any, decoder: Any) -> Any: ...

    def save(self, model: Any, info: ExportInfo, path: Path) -> list[Path]:
        """Write the model, and return its files."""

    def operators(self, model: Any) -> Counter[str]: ...


class Onnx:
    def __init__(self) -> None:
        import_extra("onnxruntime", "onnx")

    def convert(self, graph: Graph) -> Graph:
        copy = graphs.onnx.ModelProto()
        copy.CopyFrom(graph)
        return copy

    def quantise(self, network: Graph, canvases: Sequence[np.ndarray]) -> Graph:
        from onnxruntime import quantization

        feeds = ({"images": as_graph_input(canvas[None])} for canvas in canvases)

        class Reader(quantization.CalibrationDataReader):
            def get_next(self) -> dict[str, np.ndarray] | None:
                return next(feeds, None)

        with tempfile.TemporaryDirectory() as folder, _quiet():
            path = Path(folder, "network.onnx")
            graphs.onnx.save(network, path)
            quantization.quantize_static(
                path,
                path,
                Reader(),
                per_channel=True,
                reduce_range=True,  # with all 8 bits, sums overflow on x86 without VNNI
                activation_type=quantization.QuantType.QUInt8,
                nodes_to_exclude=_last_layers(network),
            )
            return graphs.onnx.load(path)

    def join(self, network: Graph, decoder: Graph) -> Graph:
        return graphs.join(network, decoder)

    def save(self, model: Graph, info: ExportInfo, path: Path) -> list[Path]:
        graphs.onnx.helper.set_model_props(model, {METADATA_KEY: info.model_dump_json()})
        path.write_bytes(model.SerializeToString())
        return [path]

    def operators(self, model: Graph) -> Counter[str]:
        return graphs.operators(model)


class OpenVino:
    def __init__(self) -> None:
        from yolofw.inference import openvino_runtime

        self._runtime = openvino_runtime

    def convert(self, graph: Graph) -> Any:
        return self._runtime.ov.convert_model(io.BytesIO(graph.SerializeToString()))

    def quantise(self, network: Any, canvases: Sequence[np.ndarray]) -> Any:
        with _quiet():
            nncf = import_extra("nncf", "openvino")
            samples = nncf.Dataset(canvases, lambda canvas: as_graph_input(canvas[None]))
            # Asymmetric activations: SiLU and leaky ReLU reach only a little below zero.
            preset = nncf.QuantizationPreset.MIXED
            return nncf.quantize(network, samples, preset=preset, subset_size=len(canvases))

    def join(self, network: Any, decoder: Any) -> Any:
        return self._runtime.join(network, decoder)

    def save(self, model: Any, info: ExportInfo, path: Path) -> list[Path]:
        model.set_rt_info(info.model_dump_json(), METADATA_KEY)
        self._runtime.ov.save_model(model, path, compress_to_fp16=False)
        return [path, path.with_suffix(".bin")]

    def operators(self, model: Any) -> Counter[str]:
        kinds = (node.get_type_name() for node in model.get_ops())
        return Counter(kind for kind in kinds if kind not in ("Constant", "Parameter", "Result"))


FORMATS: dict[str, type[Format]] = {"onnx": Onnx, "openvino": OpenVino}


def _last_layers(network: Graph) -> list[str]:
    """The nodes from each output back to its last layer with weights.

    Quantised, their outputs would force box offsets and class logits onto one 8-bit scale.
    """
    wanted = {output.name for output in network.graph.output}
    names = []
    for node in reversed(network.graph.node):
        if wanted.intersection(node.output):
            names.append(node.name)
            if node.op_type not in ("Conv", "Gemm", "MatMul"):
                wanted.update(node.input)
    return names


@contextmanager
def _quiet() -> Iterator[None]:
    """The quantisers print and log advice that is meant for their direct users."""
    logging.disable(logging.WARNING)
    try:
        with redirect_stdout(None):
            yield
    finally:
        logging.disable(logging.NOTSET)
