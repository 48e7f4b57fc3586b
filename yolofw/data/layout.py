"""What the names of files and folders tell: splits, and which image a label belongs to."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from yolofw.data.images import IMAGE_SUFFIXES
from yolofw.data.source import LabelError, Source

_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "trainval"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "minival"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
# These say what kind of file a folder holds, and so differ between an image and its labels.
_ROLE_WORDS = re.compile(
    r"(jpe?g|png)?(image|img|pic|picture|photo)s?|(label|ann|anno|annot|annotation)s?"
    r"|(xml|txt|json|jpe?g|png)s?|labeltxt|frames|gt"
)
_MAX_DEPTH = 20
_WORD = re.compile(r"\d+|[^\W\d_]+")
_MASK_FOLDERS = ("segmentationclass", "segmentationobject", "segmentationclassaug", "masks")


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def stem_of(path: str) -> str:
    """A file's name without its suffix, in the form in which two names are compared."""
    name = path.rpartition("/")[2]
    return comparable(name.rpartition(".")[0] or name)


def comparable(name: str) -> str:
    # macOS stores é as two characters, and Windows ignores case.
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


@lru_cache(maxsize=1 << 16)
def place(folder: str) -> tuple[str, ...]:
    """The words that `images/train`, `train/labels` and `train_xml` have in common."""
    words = _WORD.findall(comparable(folder))
    return tuple(_SPLIT_WORDS.get(word, word) for word in words if not _ROLE_WORDS.fullmatch(word))


def says_role(name: str) -> bool:
    """Whether a folder is named for the kind of file that it holds, as `JPEGImages` is."""
    return any(map(_ROLE_WORDS.fullmatch, _WORD.findall(comparable(name))))


@lru_cache(maxsize=1 << 16)
def split_named(path: str, root: str = "") -> str | None:
    """The split that the part of `path` below `root` speaks of: the last, if there are several."""
    words = place(path[len(posixpath.commonprefix([f"{path}/", f"{root}/"]).rpartition("/")[0]) :])
    return next((word for word in reversed(words) if word in _SPLIT_WORDS), None)


def photographs(images: Iterable[str]) -> list[str]:
    """Without segmentation masks, which share their photographs' names."""
    return [i for i in images if name_of(folder_of(i)).lower() not in _MASK_FOLDERS]


def samples(files: Iterable[str], count: int = 5) -> Iterator[str]:
    """The first few files of each folder."""
    seen: dict[str, int] = defaultdict(int)
    for file in files:
        seen[folder_of(file)] += 1
        if seen[folder_of(file)] <= count:
            yield file


def pair(images: Sequence[str], labels: Sequence[str]) -> dict[str, list[str]]:
    """For each image that has one, the label files of its name that fit its folder best."""
    by_place: dict[tuple, list[str]] = defaultdict(list)
    for label in labels:
        by_place[place(folder_of(label)), stem_of(label)].append(label)
    keys = {image: (place(folder_of(image)), stem_of(image)) for image in images}
    pairs = {image: by_place[key] for image, key in keys.items() if key in by_place}

    # Folders that are named unlike each other go together if neither has a partner yet.
    settled = {keys[image][0] for image in pairs}
    free: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for (where, stem), files in by_place.items():
        if where not in settled:
            free[stem][1].extend(files)
    for image, (where, stem) in keys.items():
        if where not in settled and stem in free:
            free[stem][0].append(image)
    for namesakes, candidates in free.values():
        folders = (tuple(map(folder_of, files)) for files in (namesakes, candidates))
        for i, j in _partners(*folders):
            pairs.setdefault(namesakes[i], []).append(candidates[j])
    return pairs


@lru_cache(maxsize=256)
def _partners(first: tuple[str, ...], second: tuple[str, ...]) -> list[tuple[int, int]]:
    """The indices of each two folders of which each is named most like the other."""
    back = [set(_nearest(first, folder)) for folder in second]
    return [(i, j) for i, one in enumerate(first) for j in _nearest(second, one) if i in back[j]]


def _nearest(folders: Sequence[str], other: str) -> list[int]:
    """The indices of those folders that are named most like `other`."""
    words = set(place(other))
    distances = [len(words.symmetric_difference(place(folder))) for folder in folders]
    least = min(distances, default=0)
    return [index for index, distance in enumerate(distances) if distance == least]


def locate(source: Source, reference: str, bases: Sequence[str]) -> str:
    """The file or folder that `reference` means, though it was written on another machine.

    First it is taken as it stands, then with more and more of its start left off.
    """
    reference = posixpath.normpath(reference.strip().replace("\\", "/"))
    parts = [part for part in reference.split("/") if part not in ("", ".", "..")][-_MAX_DEPTH:]
    # A dead `valid/images` must not come to mean all of `images`.
    split = split_named("/".join(parts[-2:]))
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    tails = [reference, *(tail for tail in tails if not split or split_named(tail) == split)]
    # Roboflow's data.yaml says `valid` even where the folder is `val`.
    tails += [re.sub(r"\bvalid\b", "val", tail) for tail in tails]
    tried = dict.fromkeys(posixpath.normpath(posixpath.join(b, t)) for t in tails for b in bases)
    for path in tried:
        if found := source.existing(path):
            return found
    raise LabelError(f"'{reference}' does not exist. Tried: {', '.join(tried)}")


class ImageFinder:
    """Finds the image that a label file names, by as much of the path as holds on this machine."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._indexes: dict[int, dict[str, list[str]]] = {}

    def __call__(self, reference: str, near: str) -> str:
        """Of several that fit, the one whose folder is named most like that of the file `near`."""
        path = reference.strip().replace("\\", "/")
        found = self._ending_like(path, 1)
        if not found:  # the images may have been converted, or the suffix left out
            has_suffix = path.lower().endswith(IMAGE_SUFFIXES)
            found = self._ending_like(path if has_suffix else f"{path}.", 0)
        for depth in range(2, min(path.count("/") + 1, _MAX_DEPTH) + 1):
            if len(found) > 1:
                found = self._ending_like(path, depth) or found
        if len(found) > 1:
            found = [found[i] for i in _nearest(list(map(folder_of, found)), folder_of(near))]
        if not found:
            folder = self._source.image_folder or self._source.root
            raise LabelError(f"the image {reference!r:.200} is nowhere under {folder}")
        if len(found) > 1:
            raise LabelError(f"the image {reference!r:.200} may be {found[0]} or {found[1]}")
        return found[0]

    def _ending_like(self, path: str, depth: int) -> list[str]:
        """The images whose paths share the last `depth` parts of `path`, or for 0 its stem."""

        def ending(path: str) -> str:
            return (
                comparable("/".join(path.rsplit("/", depth)[-depth:])) if depth else stem_of(path)
            )

        if depth not in self._indexes:
            index = self._indexes[depth] = {}
            for image in photographs(self._source.images):
                index.setdefault(ending(image), []).append(image)
        return self._indexes[depth].get(ending(path), [])
