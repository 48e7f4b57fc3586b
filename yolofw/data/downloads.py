"""Named datasets, downloaded once into the user's cache."""

import logging
import shutil
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock
from rich.progress import Progress

from yolofw.data.cache import CACHE_VARIABLE, cache_folder
from yolofw.data.options import DataOptions, SplitName
from yolofw.errors import UserError, suggest
from yolofw.terminal import progress_bar

MAX_UNPACKED_BYTES = 200 << 30

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class NamedDataset:
    format: str
    archives: dict[str, str | None]
    """Each archive's address, and its checksum where one is published."""
    inside: str = "."
    """A pattern for the dataset's folder among what is unpacked."""
    splits: dict[SplitName, list[SplitName]] | None = None


_VOC = "https://thor.robots.ox.ac.uk/pascal/VOC"
_COCO = "http://images.cocodataset.org"  # its certificate is for another name; the checksums guard
NAMED = {
    # The checksums are those in torchvision.datasets.voc.
    "voc": NamedDataset(
        "voc",
        {
            f"{_VOC}/voc2007/VOCtrainval_06-Nov-2007.tar": "md5:c52e279531787c972589f7e41ab4ae64",
            f"{_VOC}/voc2007/VOCtest_06-Nov-2007.tar": "md5:b6e924de25625d8de591ea690078ad9f",
            f"{_VOC}/voc2012/VOCtrainval_11-May-2012.tar": "md5:6cd6e144f989b92b3379bac3b3de84fd",
        },
        splits={"train": ["train", "val"], "val": ["test"]},
    ),
    # COCO publishes no checksums. These are the ones on which several public projects agree.
    "coco": NamedDataset(
        "coco",
        {
            f"{_COCO}/annotations/annotations_trainval2017.zip": (
                "sha256:113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268"
            ),
            f"{_COCO}/zips/val2017.zip": (
                "sha256:4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05"
            ),
            f"{_COCO}/zips/train2017.zip": (
                "sha256:69a8bb58ea5f8f99d24875f21416de2e9ded3178e903f1f7603e283b9e06d929"
            ),
        },
    ),
    # GitHub makes this archive on demand, so it has no lasting checksum.
    "bccd": NamedDataset(
        "voc",
        {"https://github.com/Shenggan/BCCD_Dataset/archive/refs/heads/master.zip": None},
        inside="*/BCCD",
    ),
}


def fetch_named(options: DataOptions) -> DataOptions:
    """`options` with the path of the dataset that they name, which is downloaded if need be."""
    if options.name not in NAMED:
        raise UserError(
            f"There is no dataset named '{options.name}'. {suggest(str(options.name), NAMED)} "
            "For a folder of your own, set data.path."
        )
    named, folder = NAMED[options.name], cache_folder() / "datasets" / options.name
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):  # the jobs of a sweep all ask at once
            if not folder.exists():
                _install(named, folder)
    chosen = {"format": options.format or named.format, "splits": options.splits or named.splits}
    return options.model_copy(update=chosen | {"path": str(folder)})


def _install(named: NamedDataset, folder: Path) -> None:
    """The folder appears whole or not at all. Finished archives outlive an interruption."""
    downloads, unpacked = folder.with_suffix(".downloads"), folder.with_suffix(".unpacking")
    archives = [_download(url, checksum, downloads) for url, checksum in named.archives.items()]
    shutil.rmtree(unpacked, ignore_errors=True)
    try:
        for archive in archives:
            logger.info("Unpacking %s", archive.name)
            _unpack(archive, unpacked)
        found = [unpacked] if named.inside == "." else list(unpacked.glob(named.inside))
        if len(found) != 1:
            raise UserError(f"The download in {downloads} does not hold {named.inside}. Delete it.")
        found[0].rename(folder)
    finally:
        shutil.rmtree(unpacked, ignore_errors=True)
    shutil.rmtree(downloads)


def _download(url: str, checksum: str | None, folder: Path) -> Path:
    import pooch  # slow to import, and seldom needed

    name = Path(urlsplit(url).path).name
    logger.info("Downloading %s into %s", url, folder)
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        with progress_bar() as bar:
            progress = _Megabytes(bar, name)
            downloader = pooch.HTTPDownloader(progressbar=progress, chunk_size=1 << 20, timeout=60)
            return Path(pooch.retrieve(url, checksum, name, folder, downloader=downloader))
    except ValueError:
        raise UserError(
            f"{url} does not match its checksum: it was damaged or has changed. Try again."
        ) from None
    except OSError as error:
        raise UserError(
            f"Cannot download {url}: {error}\nTry again, or put the file into {folder} yourself. "
            f"{CACHE_VARIABLE} chooses another disk."
        ) from None


def _unpack(archive: Path, folder: Path) -> None:
    """Not by pooch, which before Python 3.12 lets a tar file write outside its folder."""
    try:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                _check_size(archive, sum(member.file_size for member in zipped.infolist()))
                zipped.extractall(folder)  # drops `..` from names, and makes no links
        else:
            with tarfile.open(archive) as tarred:
                _check_size(archive, sum(member.size for member in tarred))
                tarred.extractall(folder, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, EOFError) as error:
        archive.unlink()
        raise UserError(f"{archive.name} is damaged or unsafe ({error}). Try again.") from None


def _check_size(archive: Path, size: int) -> None:
    room = min(MAX_UNPACKED_BYTES, shutil.disk_usage(archive.parent).free)
    if size > room:
        raise UserError(
            f"{archive} unpacks to {size >> 20:,} MB, and there is room for {room >> 20:,} MB. "
            f"Free some space, or set {CACHE_VARIABLE} to a folder on another disk."
        )


class _Megabytes:
    """Our progress bar, behind the part of tqdm's interface that pooch uses."""

    def __init__(self, bar: Progress, name: str) -> None:
        self.total = self._done = 0
        self._bar, self._task = bar, bar.add_task(f"{name} (MB)")

    def update(self, size: int) -> None:
        self._done += size
        self._bar.update(self._task, completed=self._done >> 20, total=self.total >> 20 or None)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        self._bar.stop_task(self._task)
