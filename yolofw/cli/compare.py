"""Say which differences between runs are real.

Runs that differ only by seed form a group. Each difference between groups gets an interval that
covers seed noise and the choice of test images, and a verdict. Only the run folders are read.

Example:
  yolofw train -m model=yolov1_tiny,yolov3_tiny seed=0,1,2 data.path=my_dataset run_dir=runs/study
  yolofw compare runs/study --html study.html
"""

import argparse
import logging
import shlex
from pathlib import Path

from yolofw.cli import print_json
from yolofw.files import write_atomically

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", nargs="+", type=Path, metavar="DIR", help="a run, or a folder of runs")
    add("--split", choices=("val", "test"), help="default: test if all the runs have one, else val")
    add("--baseline", metavar="GROUP", help="compare each group with this one, not all in pairs")
    add("--html", type=Path, metavar="FILE", help="write a page with the tables and charts")
    add("--csv", type=Path, metavar="FILE", help="write a row for each group")
    add("--markdown", type=Path, metavar="FILE", help="write the tables")
    add("--figures", type=Path, metavar="DIR", help="write each of the page's charts as SVG")
    add("--json", action="store_true", help="print JSON in place of the tables")


def run(arguments: argparse.Namespace) -> None:
    from yolofw.reports.comparison import compare
    from yolofw.reports.tables import print_comparison, to_csv, to_markdown

    comparison = compare(arguments.folders, arguments.split, arguments.baseline)
    if arguments.json:
        print_json(comparison.to_json())
    else:
        print_comparison(comparison)
        folder = shlex.quote(str(comparison.groups[0].best_run.path))
        print("Next, with the first group's best seed on validation:")
        print(f"  yolofw export {folder} --out model.onnx")
    if arguments.csv:
        _write(arguments.csv, to_csv(comparison))
    if arguments.markdown:
        _write(arguments.markdown, to_markdown(comparison))
    # These two import matplotlib, which the rest need not wait for.
    if arguments.html:
        from yolofw.reports.comparison_page import to_html

        _write(arguments.html, to_html(comparison))
    if arguments.figures:
        from yolofw.reports.comparison_charts import figure_files

        for name, svg in figure_files(comparison.groups).items():
            _write(arguments.figures / name, svg)


def _write(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
    logger.info("Wrote %s", path)
