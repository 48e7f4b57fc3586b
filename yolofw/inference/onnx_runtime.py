"""Running an export in ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np

from yolofw.errors import UserError, import_extra, suggest
from yolofw.inference.exported import (
    METADATA_KEY,
    ExportInfo,
    as_graph_input,
    one_at_a_time,
    refusing,
    thread_count,
)


class OnnxRuntime:
    """`device` is one of ONNX Runtime's providers by its short name, such as cpu or cuda:1."""

    def __init__(self, path: Path, device: str | None = None) -> None:
        with refusing(f"ONNX Runtime cannot load {path}"):
            self._network = _session(str(path), device or "cpu", thread_count())
            metadata = self._network.get_modelmeta().custom_metadata_map
            self.info = ExportInfo.parse(metadata.get(METADATA_KEY), path)
            # One thread: a second pool would spin on the cores that the network needs.
            decoding = self.info.decoding
            self._decoder = _session(decoding.graph, "cpu", threads=1) if decoding else None

    def __call__(self, canvases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.info.dynamic_batch:
            return self._run(canvases)
        return one_at_a_time(self._run, canvases)

    def _run(self, canvases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs = self._network.run(None, {"images": as_graph_input(canvases)})
        if self._decoder:
            names = [each.name for each in self._network.get_outputs()]
            outputs = self._decoder.run(None, dict(zip(names, outputs, strict=True)))
        boxes, scores = outputs
        return boxes, scores


def _session(model: str | bytes, device: str, threads: int) -> Any:
    ort = import_extra("onnxruntime", "onnx")
    providers = {
        name.removesuffix("ExecutionProvider").lower(): name
        for name in ort.get_available_providers()
        if name != "AzureExecutionProvider"  # it calls a service, and is no device
    }
    kind, _, index = device.lower().partition(":")
    if kind not in providers:
        raise UserError(f"This ONNX Runtime has no device '{kind}'. {suggest(kind, providers)}")
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # errors only
    provider = providers[kind], {"device_id": index} if index else {}
    return ort.InferenceSession(model, options, providers=[provider])
