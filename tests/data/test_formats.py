"""The caches: they save the work, and never outlive a change."""

import os

import pytest

from tests.data.building import IMAGE, ROW, TWO_DOGS, contents, jpeg, problems, read, write, yolo
from yolofw.data import cache, formats, survey
from yolofw.data.converters.yolo import Yolo


@pytest.fixture
def warm(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOFW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(formats, "CACHED_FROM_IMAGES", 1)
    monkeypatch.setattr(cache, "_SETTLED_AFTER_NS", -(10**9))
    folder = write(tmp_path / "set", yolo(f"{ROW}9 0 0 0 0"))
    return folder, read(folder)


def rewrite_unnoticeably(file, content):
    """With the same size and the same date."""
    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_bytes(content.ljust(before.st_size))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size


def test_a_second_opening_parses_and_decodes_nothing(warm, monkeypatch):
    folder, cold = warm
    monkeypatch.delattr(Yolo, "read")
    monkeypatch.delattr(survey, "measure")
    again = read(folder)
    assert (again.fingerprints, again.problems) == (cold.fingerprints, cold.problems)
    assert contents(again) == TWO_DOGS


def test_a_warm_cache_does_not_outlive_a_dropped_class(warm):
    folder, _ = warm
    description = folder / "data.yaml"
    rewrite_unnoticeably(description, description.read_bytes().replace(b", dog", b""))
    assert ("unknown_class", "b.txt", 1) in problems(read(folder))


def test_a_warm_cache_does_not_outlive_one_changed_digit(warm):
    folder, _ = warm
    rewrite_unnoticeably(folder / "labels/val/b.txt", b"0" + ROW[1:].encode())
    assert contents(read(folder))["val"]["b.jpg"][0][0] == "cat"


def test_a_warm_cache_does_not_outlive_a_changed_or_added_image(warm):
    folder, _ = warm
    rewrite_unnoticeably(folder / "images/val/b.jpg", jpeg((100, 50)))
    write(folder, {"images/val/c.jpg": IMAGE})
    assert read(folder).splits["val"].sizes.tolist() == [[100, 50], [200, 100]]


def test_a_damaged_or_unwritable_cache_costs_only_time(warm, tmp_path, monkeypatch):
    folder, _ = warm
    files = list((tmp_path / "cache").rglob("*.npz"))
    assert len(files) == 2
    for file in files:
        file.write_bytes(file.read_bytes()[:100])
    assert contents(read(folder)) == TWO_DOGS
    monkeypatch.setenv("YOLOFW_CACHE", str(folder / "data.yaml"))
    assert contents(read(folder)) == TWO_DOGS
