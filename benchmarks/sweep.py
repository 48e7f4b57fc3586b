"""A sweep's own cost for each job, and its memory from the first job to the last.

The cost is what the sweep takes beyond the same trainings one after another in a warm process.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from yolofw.data.generated import write_shapes
from yolofw.experiments.compose import compose
from yolofw.runs import find_runs
from yolofw.training.job import start

TINY = ["model=yolov3_tiny", "model.backbone.width=0.03", "image_size=64", "epochs=2"]


def family(root: psutil.Process) -> tuple[float, float]:
    """Megabytes in memory and CPU seconds so far, of a process and all below it."""
    megabytes = seconds = 0.0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                megabytes += process.memory_info().rss / 2**20
                seconds += sum(process.cpu_times()[:4])
    return megabytes, seconds


def watch(overrides: list[str], folder: Path, jobs: int) -> tuple[list[float], ...]:
    """Run a sweep. For each job: the clock and the CPU time at its start, and the peak memory."""
    command = [sys.executable, "-m", "yolofw", "train", "-m", *overrides, f"run_dir={folder}"]
    clock, cpu, peaks = [], [], [0.0]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as sweep:
        root = psutil.Process(sweep.pid)
        while sweep.poll() is None:
            megabytes, seconds = family(root)
            if any(folder.glob(f"{len(peaks) - 1:03}*/output.log")):
                clock.append(time.perf_counter())
                cpu.append(seconds)
                peaks.append(0.0)
            peaks[-1] = max(peaks[-1], megabytes)
            time.sleep(0.05)
    if sweep.returncode or len(clock) != jobs:
        sys.exit(f"The sweep failed: {[run.result.error for run in find_runs(folder)]}")
    return clock, cpu, peaks[1:]


def typical_step(readings: list[float]) -> float:
    return statistics.median(after - before for before, after in itertools.pairwise(readings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=20)
    jobs = parser.parse_args().jobs
    with tempfile.TemporaryDirectory() as scratch:
        data = write_shapes(Path(scratch, "shapes"), (64, 48), train=16, val=8)
        overrides = [*TINY, f"data.path={data}"]
        began = time.perf_counter()
        clock, cpu, peaks = watch([*overrides, f"seed=range({jobs})"], Path(scratch, "all"), jobs)

        composing, alone = [], []
        for seed in range(6):
            marks = [(time.perf_counter(), time.process_time())]
            config = compose([*overrides, f"seed={seed}", f"run_dir={scratch}/{seed}"])
            marks.append((time.perf_counter(), time.process_time()))
            start(config)
            marks.append((time.perf_counter(), time.process_time()))
            composing.append([marks[1][kind] - marks[0][kind] for kind in (0, 1)])
            alone.append([marks[2][kind] - marks[1][kind] for kind in (0, 1)])

    print(f"until the first of {jobs} jobs starts: {clock[0] - began:.1f} s")
    for kind, (name, readings) in enumerate({"wall": clock, "CPU": cpu}.items()):
        check, bare = (statistics.median(row[kind] for row in rows) for rows in (composing, alone))
        job = typical_step(readings)
        print(
            f"{name} seconds a job: {check:.2f} to check + {job:.2f} in the sweep "
            f"- {bare:.2f} alone = {check + job - bare:.2f} of the sweep's own"
        )
    print(f"peak memory of all processes, MB: {' '.join(f'{peak:.0f}' for peak in peaks)}")


if __name__ == "__main__":
    main()
