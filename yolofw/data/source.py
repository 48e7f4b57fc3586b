"""A dataset's files, as a converter sees them.

Paths here are strings with forward slashes: `Path` objects for a large dataset take seconds.
"""

import json
import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import xxhash

from yolofw.data.cache import stamp
from yolofw.data.images import IMAGE_SUFFIXES
from yolofw.errors import UserError

MAX_LABEL_BYTES = 2 << 30
MAX_SMALL_FILE_BYTES = 32 << 20
MAX_FOLDERS = 1_000_000

_LITTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}


class LabelError(UserError):
    """What is wrong with a label file, or with one line of it."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class Listing:
    """The names in one folder, sorted, without hidden files and operating systems' litter."""

    files: dict[str, None]
    folders: dict[str, bool]
    """Each subfolder, and whether it is a symbolic link."""

    @cached_property
    def spellings(self) -> dict[str, str]:
        return {name.casefold(): name for name in (*self.files, *self.folders)}


class Source:
    """Lists and reads files, and keeps a trace of what it gave, by which a cache is judged."""

    def __init__(self, path: Path, images: Path | None = None) -> None:
        for given in filter(None, (path, images)):
            if not given.exists():
                raise UserError(f"There is no dataset at {given.absolute()}. Check the path.")
        self.root = (path if path.is_dir() else path.parent).resolve().as_posix()
        self.entry = None if path.is_dir() else posixpath.join(self.root, path.name)
        """The file that the user named, if it was not a folder."""
        self.image_folder = images.resolve().as_posix() if images else None
        self._listings: dict[str, Listing | None] = {}
        self._walks: dict[str, list[str]] = {}
        self._read: dict[str, int] = {}
        self._stamps: dict[str, int] = {}
        self._peeked: dict[str, int] = {}

    def files(self, *suffixes: str, under: str | None = None) -> list[str]:
        """The dataset's files with these suffixes, in any case. If a file was named, only that."""
        found = [self.entry] if self.entry and not under else self._walk(under or self.root)
        return [file for file in found if file.lower().endswith(suffixes)]

    @cached_property
    def images(self) -> list[str]:
        """Every image of the dataset."""
        found = self.files(*IMAGE_SUFFIXES, under=self.image_folder or self.root)
        if not found and self.entry and "annot" in posixpath.basename(self.root).lower():
            return self.files(*IMAGE_SUFFIXES, under=posixpath.dirname(self.root))
        return found

    def listing(self, folder: str) -> Listing | None:
        """What `folder` holds, or None if there is no such folder to be listed."""
        if folder not in self._listings:
            self._listings[folder] = _list(folder)
        return self._listings[folder]

    def existing(self, path: str) -> str | None:
        """`path` as the disk spells it, if it exists. Labels from Windows may differ in case."""
        folder, name = posixpath.split(path)
        if (known := self._listings.get(folder)) and name in known.files:
            return path
        if self.listing(path):
            return path
        if not name or path.count("/") > 100:
            return None
        parent = folder if self.listing(folder) else self.existing(folder)
        if not parent or not (listing := self.listing(parent)):
            return None
        spelling = name if name in listing.files else listing.spellings.get(name.casefold())
        return posixpath.join(parent, spelling) if spelling else None

    def content(self, file: str, limit: int = MAX_SMALL_FILE_BYTES) -> bytes:
        try:
            with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
                status = os.fstat(stream.fileno())
                if status.st_size > limit:
                    self._read[file] = 0
                    raise LabelError(f"it is larger than the limit of {limit >> 20:,} MB")
                content = stream.read(status.st_size)
        except OSError as error:
            self._read[file] = 0  # no content has this hash, so the next reading tries again
            raise LabelError(error.strerror or str(error)) from None
        self._read[file] = xxhash.xxh3_64_intdigest(content)
        self._stamps[file] = stamp(status)
        return content

    def text(self, file: str, limit: int = MAX_SMALL_FILE_BYTES) -> str:
        """A file's text. Raises `LabelError` if it has none."""
        return decode(self.content(file, limit))

    def head(self, file: str) -> str:
        """The start of a file, as well as it can be read: enough to tell its format by."""
        start = _start(file)
        self._peeked[file] = xxhash.xxh3_64_intdigest(start)
        return start.decode(json.detect_encoding(start), "replace")

    def trace(self) -> dict[str, dict[str, int]]:
        """A hash of each listing and each file's content that was given out so far."""
        folders = {folder: self._listed(folder) for folder in self._listings}
        return {
            "folders": folders,
            "heads": self._peeked,
            "files": self._read,
            "stamps": self._stamps,
        }

    def matches(self, trace: dict[str, dict[str, int]]) -> bool:
        """Whether all that an earlier `trace` covers is still the same, byte for byte."""
        if any(self._listed(folder) != digest for folder, digest in trace["folders"].items()):
            return False
        if any(xxhash.xxh3_64_intdigest(_start(f)) != head for f, head in trace["heads"].items()):
            return False
        try:
            for file, digest in trace["files"].items():
                known = trace["stamps"].get(file)
                if known and known == stamp(os.stat(file)):  # noqa: PTH116
                    continue  # untouched, so its content need not be read to be known
                self.content(file, MAX_LABEL_BYTES)
                if self._read[file] != digest:
                    return False
        except (LabelError, OSError):
            return False
        return True

    def _listed(self, folder: str) -> int:
        listing = self.listing(folder)
        names = "/".join([*listing.files, "", *listing.folders]) if listing else ""
        return xxhash.xxh3_64_intdigest(os.fsencode(names))

    def _walk(self, folder: str) -> list[str]:
        if folder not in self._walks:
            self._walks[folder] = list(self._descend(folder))
        return self._walks[folder]

    def _descend(self, top: str) -> Iterator[str]:
        pending: list[tuple[str, tuple[Path, ...]]] = [(top, ())]
        while pending:
            folder, passed = pending.pop()
            if len(self._listings) > MAX_FOLDERS:
                raise UserError(f"{top} has over {MAX_FOLDERS:,} folders. Name the dataset's own.")
            if not (listing := self.listing(folder)):
                raise UserError(f"Cannot list the folder {folder}. Check its permissions.")
            prefix = posixpath.join(folder, "")
            yield from (prefix + name for name in listing.files)
            for name, is_link in reversed(listing.folders.items()):
                trail = (*passed, Path(folder).resolve()) if is_link else passed
                # A link to a folder above would lead round for ever.
                if not (is_link and _encloses(Path(prefix + name).resolve(), trail)):
                    pending.append((prefix + name, trail))


def decode(content: bytes, encoding: str | None = None) -> str:
    """Text from UTF-8, or from the UTF-16 that Windows writes. Lines end in a plain newline."""
    try:
        text = content.decode(encoding or json.detect_encoding(content))
    except (UnicodeError, LookupError):
        raise LabelError(f"it is not {encoding or 'UTF-8'} text. Save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")


def _start(file: str) -> bytes:
    try:
        with Path(file).open("rb") as stream:
            return stream.read(1 << 16)
    except OSError:
        return b""


def _encloses(folder: Path, others: tuple[Path, ...]) -> bool:
    return any(other.is_relative_to(folder) for other in others)


def _list(folder: str) -> Listing | None:
    try:
        with os.scandir(folder) as scan:
            entries = {e.name: e for e in scan if e.name[0] != "." and e.name not in _LITTER}
    except (OSError, ValueError):  # missing, forbidden, or a name that no folder can have
        return None
    listing = Listing({}, {})
    for name in sorted(entries):
        entry = entries[name]
        if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110
            listing.files[name] = None  # so that it is reported, when it is read
        elif entry.is_file():
            listing.files[name] = None
        elif entry.is_dir():
            listing.folders[name] = entry.is_symlink()
    return listing
