import logging
import os
import shutil
import subprocess
import sys

import pytest

from tests.data.building import (
    DOG,
    IMAGE,
    NAMES,
    ROW,
    TWO_DOGS,
    coco,
    contents,
    jpeg,
    problems,
    read,
    voc,
    write,
    yolo,
)
from yolofw import UserError
from yolofw.data import source, vetting
from yolofw.data.opening import open_dataset
from yolofw.data.options import DataOptions


def opened(path, for_training=True, **options):
    return open_dataset(DataOptions(path=str(path), **options), for_training=for_training)


def test_a_slight_overshoot_is_clipped_and_a_pixel_row_is_refused_by_line(tmp_path, caplog):
    write(tmp_path, yolo(f"{ROW}0 0.5 0.5 0.2 1.0004\n0 50 50 60 60\n"))
    with pytest.raises(UserError, match=r"(?s)a\.txt:3: .*pixels.*data\.skip_problems=true"):
        opened(tmp_path)
    with caplog.at_level(logging.INFO):
        dataset = opened(tmp_path, skip_problems=True)
    assert contents(dataset)["train"] == {"a.jpg": [DOG, ("cat", 80, 0, 120, 100)]}
    assert "Skipped, as asked (bad_row: 1)" in caplog.text
    assert "clipped_box: 1" in caplog.text


def test_all_fatal_problems_are_listed_at_once_and_one_setting_skips_them(tmp_path):
    more = {"images/train/c.jpg": jpeg()[:-200], "labels/train/c.txt": ROW}
    more |= {"images/train/d.jpg": IMAGE, "labels/train/d.txt": "7 0.5 0.5 0.1 0.1"}
    write(tmp_path, yolo(val=f"{ROW}1 nan 0 0 0") | more)
    (tmp_path / "images/val/e.jpg").symlink_to("gone.jpg")
    with pytest.raises(UserError) as refusal:
        opened(tmp_path)
    assert all(place in str(refusal.value) for place in ("c.jpg", "d.txt:1", "b.txt:2", "e.jpg"))
    assert contents(opened(tmp_path, skip_problems=True)) == TWO_DOGS


def test_boxes_far_outside_are_clipped_only_on_request(tmp_path):
    write(tmp_path, yolo("0 0.9 0.5 0.8 0.2"))
    assert problems(read(tmp_path)) == [("box_outside_image", "a.txt", 1)]
    assert contents(opened(tmp_path, max_overshoot=0.5))["train"] == {
        "a.jpg": [("cat", 100, 40, 200, 60)]
    }


def test_background_images_and_empty_boxes_are_kept_and_counted(tmp_path, caplog):
    more = {"images/train/c.jpg": IMAGE, "images/train/d.jpg": IMAGE, "labels/train/d.txt": ""}
    with caplog.at_level(logging.INFO):
        dataset = opened(write(tmp_path, yolo(f"{ROW}0 0.5 0.5 0 0") | more))
    assert "train: 3 images, 2 boxes, 2 background" in caplog.text
    assert problems(dataset) == [("no_labels", "c.jpg", None), ("empty_box", "a.txt", 2)]


def test_two_possible_readings_name_the_setting(tmp_path):
    write(tmp_path, {"a.jpg": IMAGE, "a.xml": voc(), "all.json": coco("a.jpg")})
    with pytest.raises(UserError, match=r"as coco or as voc.*data\.format="):
        read(tmp_path)
    assert read(tmp_path, format="voc").class_names == ("dog",)
    with pytest.raises(UserError, match="Did you mean 'coco'"):
        read(tmp_path, format="cocoa")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no dataset at"),
        ({"a.jpg": IMAGE}, "Found no labels"),
        ({"a.xml": voc()}, r"no images.*data\.images"),
        ({"a.jpg": IMAGE, "a.txt": "", "data.yaml": NAMES}, "no object to learn from"),
        ({"val/a.jpg": IMAGE, "val/a.xml": voc()}, r"no train split.*data\.splits="),
    ],
)
def test_what_cannot_be_trained_on_is_refused_with_the_cause(tmp_path, files, cause):
    with pytest.raises(UserError, match=cause):
        opened(write(tmp_path / "set", files))


def test_images_may_lie_apart_from_their_labels(tmp_path):
    write(tmp_path, {"photos/a.jpg": IMAGE, "export/a.xml": voc()})
    dataset = read(tmp_path / "export", images=str(tmp_path / "photos"))
    assert contents(dataset) == {"train": {"a.jpg": [DOG]}}


def test_one_image_is_both_trained_and_validated_on(tmp_path):
    write(tmp_path, {"a.jpg": IMAGE, "a.xml": voc()})
    for for_training in (True, False):
        assert contents(opened(tmp_path, for_training)).keys() == {"train", "val"}


def test_non_ascii_names_links_and_read_only_folders_work_and_nothing_is_written(tmp_path):
    name, decomposed = "고양이 é", "\u1100\u1169\u110b\u1163\u11bc\u110b\u1175 e\u0301"
    write(tmp_path, {"store/blob": IMAGE, f"labels/{decomposed}.xml": voc((name, 21, 21, 80, 80))})
    folder = tmp_path / "데이터 [1]"
    (folder / "images").mkdir(parents=True)
    (folder / "images" / f"{name}.jpg").symlink_to(tmp_path / "store/blob")
    (folder / "images/loop").symlink_to(folder)
    (folder / "Annotations").symlink_to(tmp_path / "labels")
    (tmp_path / "labels/back").symlink_to(folder / "images")
    folder.chmod(0o555)
    before = sorted(os.walk(tmp_path))
    assert contents(read(folder)) == {"train": {f"{name}.jpg": [(name, *DOG[1:])]}}
    assert sorted(os.walk(tmp_path)) == before


def test_a_fingerprint_follows_content_and_not_place(tmp_path):
    first = read(write(tmp_path / "a", yolo())).fingerprints
    assert read(shutil.copytree(tmp_path / "a", tmp_path / "moved/b")).fingerprints == first
    changes = {"labels/val/b.txt": ROW.replace("6", "7"), "images/val/b.jpg": jpeg()}
    for file, content in changes.items():
        changed = read(write(tmp_path / "a", yolo() | {file: content})).fingerprints
        assert (changed["train"] == first["train"], changed["val"] == first["val"]) == (True, False)
    assert (
        read(tmp_path / "moved/b", classes=["dog", "cat"]).fingerprints["train"] != first["train"]
    )


def test_input_past_the_limits_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(vetting, "MAX_OBJECTS_PER_IMAGE", 2)
    write(tmp_path, yolo(ROW * 3))
    os.truncate(tmp_path / "labels/val/b.txt", source.MAX_SMALL_FILE_BYTES + 1)
    too_many, too_large = (problem.message for problem in read(tmp_path).problems)
    assert "limit of 2 objects" in too_many
    assert "limit of" in too_large


def test_reading_a_dataset_does_not_import_torch(tmp_path):
    script = "import sys; from yolofw.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    command = [sys.executable, "-c", script, "data", "check", write(tmp_path, yolo())]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_validating_on_training_images_is_pointed_out(tmp_path, caplog):
    opened(write(tmp_path, yolo() | {"data.yaml": f"train: images\nval: images/val\n{NAMES}"}))
    assert "1 val images are also trained on" in caplog.text
