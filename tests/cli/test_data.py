import json

import pytest

from tests.data.building import IMAGE, ROW, TWO_DOGS, contents, jpeg, read, write, yolo


@pytest.fixture
def pets(tmp_path):
    return write(tmp_path / "my pets [1]", yolo())


def test_check_counts_and_finds_copies_and_missing_classes(cli, pets):
    copies = {f"images/{name}.jpg": jpeg() for name in ("train/c", "train/d", "val/e")}
    write(
        pets, copies | {"labels/train/c.txt": "0 0.5 0.5 0.1 0.1\n" * 2, "labels/train/d.txt": ""}
    )
    code, output, _ = cli("data", "check", pets, "--json")
    report = json.loads(output)
    assert (code, report["format"], report["classes"]) == (0, "yolo", ["cat", "dog"])
    assert report["splits"]["train"] == {
        **{"images": 3, "boxes": 3, "background": 1, "difficult": 0, "crowd": 0},
        **{"small": 2, "medium": 1, "large": 0},
    }
    assert report["boxes_per_class"]["cat"] == {"train": 2, "val": 0}
    assert {problem["kind"]: problem["file"][-5:] for problem in report["problems"]} == {
        "no_labels": "e.jpg",
        "duplicate_image": "d.jpg",
        "image_in_two_splits": "e.jpg",
        "duplicate_box": "c.jpg",
        "missing_class": "s [1]",
    }


def test_check_reports_in_full_and_fails_where_training_would(cli, pets):
    write(pets, {"labels/train/a.txt": f"{ROW}5 0 0 0 0\n"})
    code, output, error = cli("data", "check", pets)
    assert (code, "a.txt:2: 5 is not one of" in output, "would stop" in error) == (2, True, True)
    assert json.loads(cli("data", "check", pets, "--json")[1])["problems"][0]["line"] == 2
    assert cli("data", "check", pets, "--skip-problems")[0] == 0


def test_check_shortens_long_lists_of_notes(cli, pets):
    write(pets, {f"images/train/{n}.jpg": IMAGE for n in range(13)})
    assert "And 3 more no_labels" in cli("data", "check", pets)[1]


def test_check_counts_what_a_model_cannot_represent(cli, pets):
    # YOLOv1 has one object a cell, and these three share a centre.
    write(pets, {"labels/train/a.txt": "".join(f"0 0.5 0.5 0.{n} 0.{n}\n" for n in (2, 4, 6))})
    code, output, _ = cli("data", "check", pets, "--model", "yolov1_tiny", "--json")
    coverage = json.loads(output)["coverage"]
    assert (code, coverage["image_size"], coverage["unmatched"]) == (0, 448, 2)


def test_convert_writes_a_new_folder_only(cli, pets, tmp_path):
    out = tmp_path / "new/coco"
    assert cli("data", "convert", pets, out, "--to", "coco", "--classes", "x=cat,dog")[0] == 0
    assert (contents(read(out)), read(out).class_names) == (TWO_DOGS, ("x", "dog"))
    for target, cause in ((out, "overwritten"), (pets / "copy", "inside the dataset")):
        code, _, error = cli("data", "convert", pets, target, "--to", "voc")
        assert (code, cause in error) == (2, True)


def test_anchors_are_in_the_pixels_of_the_networks_input(cli, pets):
    _, output, _ = cli("data", "anchors", pets, "--count", 1, "--image-size", 400, "--json")
    fit = json.loads(output)
    assert (fit["anchors"], fit["recall"]) == ([[120, 120]], 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["anchors", "--count", 0], "--count must be"),
        (["check", "--val-share", 2], "data.val_share"),
        (["check", "--image-size", 320], "--model"),
    ],
)
def test_bad_flags_exit_with_2(cli, pets, arguments, cause):
    code, output, error = cli("data", *arguments, pets)
    assert (code, output, cause in error) == (2, "", True)
