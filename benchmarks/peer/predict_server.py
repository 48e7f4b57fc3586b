"""ultralytics' side of benchmarks/inference.py. Run by the peer's own Python.

    predict_server.py FOLDER IMAGE_SIZE

FOLDER holds model.pt, images/ and frames.npy, and receives the exports. Then each line on standard
input names a path, and is answered by a line of JSON: the seconds and the boxes for each frame.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any
from unittest import mock

answers = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)  # the peer prints much

import numpy as np  # noqa: E402
import openvino  # noqa: E402
import torch  # noqa: E402
from ultralytics import YOLO, settings  # noqa: E402

FILES = {
    "torch float32": "model.pt",
    "onnx float32": "model.onnx",
    "openvino float32": "model_openvino_model",
    "openvino half": "model_openvino_model",
    "openvino int8": "model_int8_openvino_model",
}


def export(size: int) -> None:
    names = YOLO("model.pt").names
    dataset = {"path": str(Path.cwd()), "train": "images", "val": "images", "names": names}
    Path("data.yaml").write_text(json.dumps(dataset | {"names": list(names.values())}))
    wanted: dict[str, dict[str, Any]] = {
        "onnx float32": {"format": "onnx"},
        "openvino half": {"format": "openvino"},
        "openvino int8": {"format": "openvino", "int8": True, "data": "data.yaml"},
    }
    for path, options in wanted.items():
        if not Path(FILES[path]).exists():
            YOLO("model.pt").export(imgsz=size, device="cpu", **options)


def load(path: str, frame: np.ndarray, options: dict[str, Any]) -> tuple[Any, str]:
    """A warm model, and the precision in which its float layers run."""
    compile_model, precision = openvino.Core.compile_model, "f32"

    def compile_and_note(core: Any, *arguments: Any, config: Any, **named: Any) -> Any:
        nonlocal precision
        if path == "openvino float32":  # the peer has no switch for this
            config = config | {"INFERENCE_PRECISION_HINT": "f32"}
        compiled = compile_model(core, *arguments, config=config, **named)
        precision = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        return compiled

    with mock.patch.object(openvino.Core, "compile_model", compile_and_note):
        model = YOLO(FILES[path], task="detect")
        model(frame, **options)
    return model, precision


def main() -> None:
    os.chdir(sys.argv[1])
    size = int(sys.argv[2])
    settings.update(sync=False)
    export(size)
    frames = [np.ascontiguousarray(frame[..., ::-1]) for frame in np.load("frames.npy")]
    # Without rect=False its torch path, alone, would run on a smaller input.
    options = {"imgsz": size, "rect": False, "conf": 0.25, "iou": 0.45, "verbose": False}
    models = {path: load(path, frames[0], options | {"device": "cpu"}) for path in FILES}
    print(json.dumps({path: precision for path, (_, precision) in models.items()}), file=answers)
    for line in sys.stdin:
        path, threads = json.loads(line)
        torch.set_num_threads(threads)
        seconds, counts = [], []
        for frame in frames:
            start = time.perf_counter()
            boxes = models[path][0](frame, device="cpu", **options)[0].boxes
            seconds.append(time.perf_counter() - start)
            counts.append(len(boxes))
        print(json.dumps([seconds, counts]), file=answers)


if __name__ == "__main__":
    main()
