"""What the benchmarks beside ultralytics share: running whole commands, and scoring both alike."""

import contextlib
import io
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yolofw.ops.boxes import to_xywh
from yolofw.structures import Split

PEER_SCRIPT = Path(__file__).parent / "peer" / "training.py"


class Measured(NamedTuple):
    seconds: float
    peak_mb: float
    output: str


def measure(
    *command: object, expect: int = 0, environment: dict[str, str] | None = None
) -> Measured:
    """Run a whole command, start-up included."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(words, stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != expect:
            raise SystemExit(f"{' '.join(words)} failed:\n{errors.read()[-3000:]}")
        return Measured(seconds, usage.ru_maxrss / 1024, output.read())


def ours(*arguments: object, expect: int = 0) -> Measured:
    return measure(Path(sys.executable).with_name("yolofw"), *arguments, expect=expect)


@dataclass(frozen=True)
class Peer:
    """ultralytics in an environment of its own, told to call nobody."""

    python: Path
    scratch: Path

    def run(self, *command: object) -> Measured:
        (settings := self.scratch / "settings").mkdir(parents=True, exist_ok=True)
        quiet = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(settings)}
        return measure(*command, environment=os.environ | quiet)

    def call(self, task: str, **options: object) -> tuple[Any, Measured]:
        """The value of a function in peer/training.py, and what its process cost."""
        measured = self.run(self.python, PEER_SCRIPT, task, json.dumps(options, default=str))
        return json.loads(measured.output.splitlines()[-1]), measured

    def version(self) -> str:
        code = "from importlib.metadata import version; print(version('ultralytics'))"
        return self.run(self.python, "-c", code).output.strip()


def machine() -> str:
    described = Path("/proc/cpuinfo").read_text()
    name = described.partition("model name")[2].partition("\n")[0].strip("\t: ")
    bfloat16 = "with" if "avx512_bf16" in described else "without"
    return (
        f"{len(os.sched_getaffinity(0))} cores of {name or platform.machine()}, {bfloat16} native "
        f"bfloat16; Python {platform.python_version()}, torch {version('torch')}"
    )


def coco_ap(split: Split, found: list[Any]) -> float:
    """pycocotools' AP of each image's rows of box, score and label."""
    objects = split.objects
    columns = split.owners.tolist(), objects.labels.tolist(), to_xywh(objects.boxes).tolist()
    labels = [
        {"id": number, "image_id": image, "category_id": label, "bbox": box}
        | {"area": box[2] * box[3], "iscrowd": 0}
        for number, (image, label, box) in enumerate(zip(*columns, strict=True), start=1)
    ]
    results = [
        {"image_id": image, "category_id": int(label), "score": score}
        | {"bbox": to_xywh(np.array(box)).tolist()}
        for image, rows in enumerate(found)
        for *box, score, label in rows
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {
            "images": [{"id": image} for image in range(len(split))],
            "categories": [{"id": label} for label in set(objects.labels.tolist())],
            "annotations": labels,
        }
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(evaluation.stats[0])
