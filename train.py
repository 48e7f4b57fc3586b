"""`python train.py OVERRIDES...` is `yolofw train OVERRIDES...`, plus the plugins in `plugins/`."""

import sys
from pathlib import Path

from yolofw.cli import main
from yolofw.plugins import add_plugin_path

if __name__ == "__main__":
    add_plugin_path(Path(__file__).parent / "plugins")
    sys.exit(main(["train", *sys.argv[1:]]))
