"""The run folder: the record of one training."""

import csv
import itertools
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml
from filelock import FileLock, Timeout
from pydantic import BaseModel

from yolofw.errors import UserError
from yolofw.files import as_csv, write_atomically
from yolofw.schemas import parse_record

RUN_FORMAT = 1
MAX_CONFIG_BYTES = 4 * 2**20
MAX_RECORD_BYTES = 64 * 2**20

Status = Literal["running", "finished", "failed", "interrupted"]
Row = dict[str, Any]
"""One epoch's line of metrics.csv. A score is None where there was no validation."""


class Result(BaseModel):
    """The content of `result.json`."""

    format: int = RUN_FORMAT
    status: Status
    error: str | None = None
    seconds: float = 0
    best_epoch: int | None = None
    metrics: dict[str, Any] | None = None
    """Scores of the best weights on the validation split."""
    test_metrics: dict[str, Any] | None = None
    parameters: int | None = None
    gflops: float | None = None
    latency_ms: float | None = None
    """The network alone, on one image, on the hardware below."""
    data_fingerprint: dict[str, str] = {}
    """For each split, a hash of its images, labels and class names."""
    versions: dict[str, str] = {}
    hardware: dict[str, Any] = {}


@dataclass(frozen=True)
class Run:
    """A run folder. Nothing in it refers to its own place, so it may be moved."""

    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def result_file(self) -> Path:
        return self.path / "result.json"

    @property
    def history_file(self) -> Path:
        return self.path / "metrics.csv"

    @property
    def weights(self) -> Path:
        return self.path / "best.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.path / "last.ckpt"

    @property
    def log_file(self) -> Path:
        return self.path / "train.log"

    def split_list(self, name: str) -> Path:
        """The file that names a split's images, one a line."""
        return self.path / "splits" / f"{name}.txt"

    def exists(self) -> bool:
        return self.config_file.is_file()

    @property
    def config(self) -> dict[str, Any]:
        """The resolved config, as plain data: nothing in it is expanded or run."""
        text = _read(self.config_file, MAX_CONFIG_BYTES)
        try:
            config = yaml.load(text, _LoaderWithoutAliases)
        except (yaml.YAMLError, RecursionError, ValueError, ArithmeticError, LookupError) as error:
            raise UserError(f"{self.config_file} is damaged: {error}") from None
        if not isinstance(config, dict):
            raise UserError(f"{self.config_file} is not a yolofw config.")
        return config

    @property
    def result(self) -> Result:
        if not self.result_file.exists():  # killed between the first two files
            return Result(status="interrupted")
        return parse_record(Result, _read(self.result_file, MAX_RECORD_BYTES), self.result_file)

    @property
    def metrics(self) -> dict[str, Any] | None:
        return self.result.metrics

    @property
    def history(self) -> list[dict[str, float]]:
        """A row an epoch. An epoch without validation has no scores."""
        if not self.history_file.exists():
            return []
        text = _read(self.history_file, MAX_RECORD_BYTES)
        try:
            rows = csv.DictReader(text.decode("utf-8-sig").splitlines())
            return [{key: float(value) for key, value in row.items() if value} for row in rows]
        except (ValueError, TypeError, csv.Error) as error:
            raise UserError(f"{self.history_file} is damaged: {error}") from None

    def write_config(self, config: Mapping[str, Any]) -> None:
        text = yaml.dump(
            dict(config), None, _DumperWithoutAliases, sort_keys=False, allow_unicode=True
        )
        write_atomically(self.config_file, text)

    def write_result(self, result: Result) -> None:
        write_atomically(self.result_file, result.model_dump_json(indent=2) + "\n")

    def write_history(self, rows: Sequence[Row]) -> None:
        write_atomically(self.history_file, as_csv(rows))

    def remove_partial_files(self) -> None:
        """Clear away what a killed process was writing. Only the lock's holder may."""
        for file in self.path.rglob(".*.partial"):
            file.unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder against other processes. The lock dies with its holder."""
        lock = FileLock(self.path / ".lock", blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise UserError(f"Another process is working in {self.path}. Wait for it.") from None
        except OSError as error:
            raise UserError(
                f"Cannot write in {self.path}: {error.strerror}. Use a folder that can be written."
            ) from None
        try:
            yield
        finally:
            lock.release()


def new_folder(name: str) -> Path:
    """A folder under runs/ that no other process can have been given."""
    plain = re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)[:80].rstrip(".")
    stem = Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{plain}").absolute()
    for attempt in itertools.count(1):
        folder = stem if attempt == 1 else stem.with_name(f"{stem.name}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


def find_runs(folder: Path) -> list[Run]:
    """The run that `folder` is, or the runs at any depth below it."""
    if (run := Run(folder)).exists():
        return [run]
    return [
        run
        for child in sorted(folder.glob("[!.]*/"))
        if not child.is_symlink()
        for run in find_runs(child)
    ]


def _read(file: Path, limit: int) -> bytes:
    # A file of /proc or /dev claims no size, so only as much is read as was claimed.
    size = file.stat().st_size
    if size > limit or not file.is_file():
        raise UserError(f"{file} is not a plain file of at most {limit:,} bytes.")
    with file.open("rb") as opened:
        return opened.read(size)


class _DumperWithoutAliases(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


class _LoaderWithoutAliases(yaml.SafeLoader):
    """We write no aliases, and a few nested ones can stand for gigabytes."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("it holds a YAML alias")
        node: Any = super().compose_node(parent, index)
        if node.tag.endswith(":int") and len(node.value) > 100:  # 1:2:3:... takes quadratic time
            raise yaml.YAMLError("it holds an endless number")
        if node.tag.rpartition(":")[2] not in ("map", "seq", "str", "int", "float", "bool", "null"):
            raise yaml.YAMLError(f"it holds a {node.tag}, which is not plain data")
        return node
