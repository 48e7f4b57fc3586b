"""Say which differences between runs are real.

Runs that differ only by seed form a group. Each difference between groups gets an interval that
covers seed noise and the choice of test images, and a verdict. Only the run folders are read.

Example:
  yolofw train -m model=yolov1_tiny,yolov3_tiny seed=0,1,2 data.path=my_dataset run_dir=runs/study
  yolofw compare runs/study --html study.html
"""

import argparse
import logging
from pathlib import Path

from yolofw.cli import print_json

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", nargs="+", type=Path, metavar="DIR", help="a run, or a folder of runs")
    add("--split", choices=("val", "test"), help="default: test if all the runs have one, else val")
    add("--baseline", metavar="GROUP", help="compare each group with this one, not all in pairs")
    add("--html", type=Path, metavar="FILE", help="write a page with the tables and charts")
    add("--csv", type=Path, metavar="FILE", help="write a row for each group")
    add("--markdown", type=Path, metavar="FILE", help="write the tables")
    add("--json", action="store_true", help="print JSON in place of the tables")


def run(arguments: argparse.Namespace) -> None:
    from yolofw.files import write_atomically
    from yolofw.reports.comparison import compare
    from yolofw.reports.comparison_page import to_html
    from yolofw.reports.tables import print_comparison, to_csv, to_markdown

    comparison = compare(arguments.folders, arguments.split, arguments.baseline)
    if arguments.json:
        print_json(comparison.to_json())
    else:
        print_comparison(comparison)
    files = (arguments.html, to_html), (arguments.csv, to_csv), (arguments.markdown, to_markdown)
    for path, render in files:
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, render(comparison))
            logger.info("Wrote %s", path)
