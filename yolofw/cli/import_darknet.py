"""Open a Darknet cfg and its weights as a model to evaluate, fine-tune or export.

Example:
  yolofw import-darknet yolov3-tiny.cfg yolov3-tiny.weights --names coco.names --out v3.safetensors
"""

import argparse
from pathlib import Path

from yolofw.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cfg", type=Path, metavar="CFG")
    parser.add_argument("weights", type=Path, metavar="WEIGHTS")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help="a new .safetensors file"
    )
    parser.add_argument(
        "--names", type=Path, metavar="FILE", help="class names, one a line (default: numbers)"
    )
    parser.add_argument(
        "--fit",
        choices=["stretch", "letterbox"],
        help="how an image meets the input's shape (default: as the Darknet that the cfg is for)",
    )


def run(arguments: argparse.Namespace) -> None:
    out = arguments.out
    if out.suffix != ".safetensors":
        raise UserError(f"--out must end in .safetensors, and is {out}.")
    if out.exists():
        raise UserError(f"{out} exists already. Delete it, or choose another --out.")

    from yolofw.darknet.importing import import_darknet
    from yolofw.model.weights import save_weights

    detector, manifest = import_darknet(
        arguments.cfg, arguments.weights, arguments.names, arguments.fit
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    save_weights(out, detector, manifest)
    size = manifest.preprocessing
    print(
        f"Wrote {out}: {len(manifest.class_names)} classes, "
        f"{sum(each.numel() for each in detector.parameters()):,} parameters, "
        f"{size.fit} to {size.width}×{size.height}."
    )
