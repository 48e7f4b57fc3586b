"""yolofw beside ultralytics, both training YOLOv8n from scratch on the same cores. Linux only.

The peer's long trainings are kept under --scratch, and reused on the same machine and version.
"""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
from harness import Peer, coco_ap, machine, ours

from yolofw.data.augment import Augmenter
from yolofw.data.batches import Batches, BatchPlan
from yolofw.data.image_cache import ResizedImages
from yolofw.data.opening import open_dataset
from yolofw.data.options import DataOptions
from yolofw.experiments.compose import compose
from yolofw.runs import Run
from yolofw.structures import Split

SIZE = 320
# The peer's best settings for a short run on a small dataset, as far as we found them.
BY_HAND = {"optimizer": "AdamW", "lr0": 0.003, "batch": 8, "nbs": 8}
BY_HAND |= {"warmup_epochs": 1, "warmup_bias_lr": 0, "close_mosaic": 2}
# Choose these on the validation splits, never on test.
OUR_EPOCHS = {"bccd": 12, "aquarium": 18}


@dataclass(frozen=True)
class Bench:
    peer: Peer
    folders: dict[str, Path]
    seeds: int

    def yaml(self, name: str) -> Path:
        """A copy of a dataset that both sides read: the peer writes caches beside its labels."""
        copy = self.peer.scratch / "data" / name
        if not copy.exists():
            ours("data", "convert", self.folders[name], copy, "--to", "yolo")
        return copy / "data.yaml"

    def split(self, name: str, split: str) -> Split:
        return open_dataset(DataOptions(path=str(self.yaml(name)))).splits[split]

    def peer_result(self, name: str, epochs: int, **options: object) -> tuple[float, float]:
        """Seconds and test AP."""
        title = f"{name}-{epochs}{'-by-hand' if options else ''}"
        folder, made_on = self.peer.scratch / "runs" / title, [machine(), self.peer.version()]
        record = folder / "record.json"
        if not record.exists() or json.loads(record.read_text())["made_on"] != made_on:
            options |= {"data": self.yaml(name), "project": folder.parent, "name": title}
            _, cost = self.peer.call("train", imgsz=SIZE, epochs=epochs, device="cpu", **options)
            record.write_text(json.dumps({"made_on": made_on, "seconds": cost.seconds}))
        test, weights = self.split(name, "test"), folder / "weights" / "best.pt"
        found, _ = self.peer.call("predict", weights=weights, files=test.files.tolist(), size=SIZE)
        return json.loads(record.read_text())["seconds"], coco_ap(test, found)

    def our_result(self, name: str, epochs: int, seeds: int) -> tuple[float, float]:
        """Seconds and test AP, each the mean over seeds."""
        test, results = self.split(name, "test"), []
        for seed in range(seeds):
            with tempfile.TemporaryDirectory() as folder:
                settings = f"image_size={SIZE} epochs={epochs} seed={seed} trainer=cpu".split()
                cost = ours("train", f"data.path={self.yaml(name)}", f"run_dir={folder}", *settings)
                found = ours("predict", folder, *test.files, "--score=0.001", "--iou=0.6", "--json")
            rows = [
                [[*each["box"], each["score"], each["label"]] for each in image["detections"]]
                for image in json.loads(found.output)
            ]
            score = coco_ap(test, rows)
            results.append((cost.seconds, score))
            print(f"  {name}, {epochs} epochs, seed {seed}: {cost.seconds:.1f} s, AP {score:.3f}")
        seconds, scores = zip(*results, strict=True)
        return statistics.mean(seconds), statistics.mean(scores)


def race(title: str, own: tuple[float, float], peer: tuple[float, float]) -> None:
    verdict = f"{peer[0] / own[0]:.1f}x sooner" if own[1] >= peer[1] else "AP NOT REACHED"
    sides = (f"AP {score:.3f} in {seconds:.0f} s" for seconds, score in (own, peer))
    print(f"{title}: {' against '.join(sides)}, {verdict}")


def ratio(title: str, own: float, peer: float, unit: str) -> None:
    print(f"{title}: {own:.4g} against {peer:.4g} {unit}, ratio {own / peer:.2f}")


def bccd(bench: Bench) -> None:
    own = bench.our_result("bccd", OUR_EPOCHS["bccd"], bench.seeds)
    race("BCCD, the peer's defaults", own, bench.peer_result("bccd", 100))
    race("BCCD, the peer set by hand", own, bench.peer_result("bccd", 30, **BY_HAND))


def aquarium(bench: Bench) -> None:
    own = bench.our_result("aquarium", OUR_EPOCHS["aquarium"], bench.seeds)
    race("Aquarium, the peer's defaults", own, bench.peer_result("aquarium", 60))


def long(bench: Bench) -> None:
    race("BCCD, 100 epochs each", bench.our_result("bccd", 100, 1), bench.peer_result("bccd", 100))


def throughput(bench: Bench, size: int = SIZE, device: str = "cpu", epochs: int = 3) -> None:
    """Both with AdamW, mosaic, batches of 16 and square inputs; the first epoch is left out."""
    data, images = bench.yaml("bccd"), len(bench.split("bccd", "train"))
    with tempfile.TemporaryDirectory() as scratch:
        options = {"imgsz": size, "batch": 16, "nbs": 16, "optimizer": "AdamW", "close_mosaic": 0}
        times, peer = bench.peer.call(
            "train", data=data, epochs=epochs + 1, project=scratch, device=device, **options
        )
        peer_rate = images / statistics.median(times["epoch_seconds"][1:])
        same = f"image_size={size} batch_size=16 optim.name=adamw epochs={epochs + 1}"
        same += " augment.rectangular=false augment.start_scale=1 augment.calm=0 validate_every=99"
        same += f" trainer={'cpu' if device == 'cpu' else 'gpu'}"
        for variant in (
            "trainer.precision=auto",
            "trainer.precision=32" if device == "cpu" else "compile=true",
        ):
            run = Run(Path(scratch, variant))
            own = ours("train", f"data.path={data}", f"run_dir={run.path}", variant, *same.split())
            rate = images / statistics.median(row["seconds"] for row in run.history[1:-1])
            ratio(f"Training, {variant}", rate, peer_rate, "images a second")
            ratio(f"Peak memory, {variant}", own.peak_mb, peer.peak_mb, "MB")


def loader(bench: Bench) -> None:
    """Mosaic and colour at 640 px, on one core."""
    cv2.setNumThreads(0)
    colour = ["augment.hue=0.015", "augment.saturation=0.7", "augment.scale=[0.5,1.5]"]
    config = compose(["image_size=640", "augment.start_scale=1", *colour])
    for name in bench.folders:
        split = bench.split(name, "train")
        plan = BatchPlan(len(split), 16, 100, 0, config.augment, (640, 640), 32, steps_per_epoch=50)
        for source, cache in (("RAM", True), ("disk", False)):
            images = ResizedImages(split, config.preprocessing, cache=cache)
            batches = Batches(Augmenter(split, images, config.augment, fill=114), seed=0)
            began = time.process_time()
            count = sum(len(batches[request].images) for (request,) in plan.requests(epoch=0))
            rate = count / (time.process_time() - began)
            peer, _ = bench.peer.call(
                "loader", data=bench.yaml(name), size=640, cache=cache, samples=count
            )
            ratio(f"Loader, {name} from {source}", rate, peer, "images a second")


def startup(bench: Bench) -> None:
    yolo = bench.peer.python.with_name("yolo")
    peer = min(bench.peer.run(yolo, "help").seconds for _ in range(3))
    for words in (["--help"], ["train", "--help"]):
        ratio(" ".join(words), min(ours(*words).seconds for _ in range(3)), peer, "s")
    print(f"A mistyped key is refused in {ours('train', 'epoch=3', expect=2).seconds:.2f} s")


def gpu(bench: Bench) -> None:
    """A few steps of every preset in mixed precision, then the throughput at 640 px."""
    with tempfile.TemporaryDirectory() as scratch:
        brief = ["trainer=gpu", "epochs=1", "steps_per_epoch=4", f"run_dir={scratch}"]
        print(ours("train", "-m", "model=glob(*)", *brief).output)
    throughput(bench, size=640, device="0", epochs=6)


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__: part for part in (startup, loader, throughput, bccd, aquarium, long, gpu)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; default: all but gpu")
    parser.add_argument(
        "--data", type=Path, required=True, help="a folder with bccd/ and aquarium/"
    )
    parser.add_argument("--peer-python", type=Path, default=Path(".venv-peer/bin/python"))
    parser.add_argument("--scratch", type=Path, default=Path(__file__).parent / "results")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"there is no part {unknown.pop()}")
    if not shutil.which(args.peer_python):
        parser.error(f"no Python at {args.peer_python}: `make peer` installs the peer")

    peer = Peer(args.peer_python.absolute(), args.scratch.absolute())
    bench = Bench(peer, {name: args.data / name for name in OUR_EPOCHS}, args.seeds)
    print(f"{machine()}, ultralytics {peer.version()}. Ours stands first in each line.")
    for name in args.parts or [name for name in PARTS if name != "gpu"]:
        PARTS[name](bench)


if __name__ == "__main__":
    main()
