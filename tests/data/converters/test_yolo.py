import pytest

from tests.data.building import (
    DOG,
    IMAGE,
    NAMES,
    ROW,
    TWO_DOGS,
    contents,
    only_image,
    problems,
    read,
    write,
    yolo,
)
from yolofw import UserError


def files(train_images, train_labels, val_images, val_labels):
    images = {f"{train_images}/a.jpg": IMAGE, f"{val_images}/b.jpg": IMAGE}
    return images | {f"{train_labels}/a.txt": ROW, f"{val_labels}/b.txt": ROW}


BY_KIND = files("images/train", "labels/train", "images/val", "labels/val")
BY_SPLIT = files("train/images", "train/labels", "valid/images", "valid/labels")


def described(train, val, more=""):
    return {"data.yaml": f"{more}train: {train}\nval: {val}\n{NAMES}"}


LAYOUTS = {
    "roboflow's ../": BY_SPLIT | described("../train/images", "../valid/images"),
    "another machine's paths": BY_SPLIT | described("/gone/x/train/images", "/gone/x/valid/images"),
    "windows paths": BY_SPLIT | described(r"C:\data\Train\Images", r"'C:\my data\valid\images\'"),
    "dead path key": BY_KIND | described("images/train", "images/val", "path: ../datasets/pets\n"),
    "live path key": {f"sets/{name}": file for name, file in BY_KIND.items()}
    | described("images/train", "images/val", "path: sets\n"),
    "split folders named": BY_SPLIT | described("train", "./valid/"),
    "lists of folders": BY_KIND | described("[images/train]", "\n  - images/val", "test:\n"),
    "list files": BY_KIND
    | described("train.txt", "val.txt")
    | {"train.txt": "./images/train/a.jpg\n", "val.txt": "D:\\old\\images\\val\\B.JPG\r\n"},
    "one folder and two lists": files("images", "labels", "images", "labels")
    | described("train.txt", "val.txt")
    | {"train.txt": "images/a.jpg\nimages/a.jpg", "val.txt": "b.jpg"},
    "darknet": files("obj", "obj", "obj", "obj")
    | {"obj.data": "classes= 2\ntrain = data/t.txt\nvalid = data/v.txt\nnames = data/obj.names"}
    | {"t.txt": "data/obj/a.jpg", "v.txt": "data/obj/b.jpg", "obj.names": "cat\ndog\n\n"},
    "bare classes.txt": BY_KIND | {"classes.txt": "cat\ndog"},
    "labelimg": files("train", "train", "val", "val")
    | {"train/classes.txt": "cat\ndog\n", "val/classes.txt": "cat\r\ndog\r\n"},
    "odd folder names": files("TrainImages", "x/train_gt", "Val_Images", "x/val_gt")
    | described("TrainImages", "Val_Images"),
    "label studio": BY_KIND
    | {"classes.txt": "cat\ndog", "notes.json": {"categories": [], "info": {}}},
    "names only": BY_KIND | {"dataset.yml": NAMES},
    "litter": yolo()
    | {"images/train/._a.jpg": "x", "labels/train/._a.txt": "x", "images/val/Thumbs.db": "x"}
    | {"__MACOSX/images/c.jpg": "x", "labels/val/.ipynb_checkpoints/b.txt": "x"}
    | {"labels/train.cache": "x", "README.txt": "x", "images/val/desktop.ini": "x"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_are_recognised(tmp_path, layout):
    dataset = read(write(tmp_path / "set", LAYOUTS[layout]))
    assert (dataset.format, contents(dataset), problems(dataset)) == ("yolo", TWO_DOGS, [])


def test_paths_resolve_against_the_yaml_from_any_working_directory(tmp_path, monkeypatch):
    write(tmp_path, BY_SPLIT | {"cfg/pets.yaml": f"train: ../train\nval: ../valid/images\n{NAMES}"})
    for folder, path in ((tmp_path, "cfg/pets.yaml"), (tmp_path / "train", "../cfg/pets.yaml")):
        monkeypatch.chdir(folder)
        assert contents(read(path)) == TWO_DOGS


def test_a_missing_split_lists_every_path_tried_and_does_not_become_all_images(tmp_path):
    dataset = read(write(tmp_path, BY_KIND | described("images/train", "/gone/valid/images")))
    [problem] = dataset.problems
    assert problem.fatal
    assert f"Tried: /gone/valid/images, {tmp_path}/gone/valid/images," in problem.message


def test_an_unlabelled_image_takes_no_labels_from_a_namesake(tmp_path):
    more = {"images/val/a.jpg": IMAGE, "runs/predict/labels/a.txt": ROW}
    dataset = read(write(tmp_path, yolo() | more))
    assert contents(dataset)["val"] == {"a.jpg": [], "b.jpg": [DOG]}
    assert problems(dataset) == [("no_labels", "a.jpg", None)]


def test_a_split_without_any_label_file_stops_the_run(tmp_path):
    layout = yolo() | {"images/val/a.jpg": IMAGE}
    del layout["labels/val/b.txt"]
    assert [p.kind for p in read(write(tmp_path, layout)).problems if p.fatal] == [
        "unlabelled_split"
    ]


def test_labels_without_an_image_are_reported(tmp_path):
    dataset = read(write(tmp_path, yolo() | {"labels/train/gone.txt": ROW}))
    assert problems(dataset) == [("orphan_labels", "gone.txt", None)]


def test_a_test_split_that_was_never_filled_stops_nothing(tmp_path):
    for test in ("../test/images", "t.txt"):
        more = described("images/train", "images/val", f"test: {test}\n")
        dataset = read(write(tmp_path, BY_KIND | more | {"t.txt": "./images/test/c.jpg"}))
        assert [(p.kind, p.fatal) for p in dataset.problems] == [("missing_split", False)]


def test_a_listed_image_that_is_gone_is_named_by_line(tmp_path):
    lists = {"t.txt": "images/train/a.jpg\n\nimages/train/b.jpg"}
    dataset = read(write(tmp_path, BY_KIND | described("t.txt", "images/val") | lists))
    assert problems(dataset) == [("missing_image", "t.txt", 3)]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("[no, 1, 猫, null, 010, 1e3]", ("no", "1", "猫", "null", "010", "1e3")),
        ("{1: dog, 0: cat}", ("cat", "dog")),
        ("{'1': dog, '5': cat}", ("dog", "cat")),
        ("[crane, crane]", ("crane", "crane_1")),
    ],
)
def test_class_names_stay_as_written(tmp_path, names, expected):
    dataset = read(write(tmp_path, BY_KIND | {"data.yaml": f"names: {names}"}))
    assert dataset.class_names == expected
    assert contents(dataset)["val"]["b.jpg"][0][0] == ("dog" if "dog" in names else expected[1])


def test_unnamed_classes_get_their_numbers(tmp_path):
    dataset = read(write(tmp_path, {"a.jpg": IMAGE, "a.txt": ROW}))
    assert dataset.class_names == ("0", "1")
    assert [problem.kind for problem in dataset.problems] == ["unnamed_classes"]


def test_polygons_and_poses_are_read_as_their_boxes(tmp_path):
    polygon = {"a.jpg": IMAGE, "a.txt": "1 0.1 0.5 0.3 0.2 0.4 0.8", "data.yaml": NAMES}
    assert only_image(read(write(tmp_path / "polygon", polygon))) == [DOG]
    pose = {"a.txt": f"{ROW[:-1]} 0.9 0.9", "data.yaml": f"{NAMES}kpt_shape: [1, 2]"}
    assert only_image(read(write(tmp_path / "pose", polygon | pose))) == [DOG]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1 50 50 60 60", "look like pixels"),
        ("2 0.5 0.5 0.1 0.1", "not one of the 2 classes"),
        ("-1 0.5 0.5 0.1 0.1", "not one of the 2 classes"),
        ("0.5 0.5 0.5 0.1 0.1", "not one of the 2 classes"),
        ("1 nan 0.5 0.1 0.1", "not finite"),
        ("1 0.1 0.1 0.2 nan 0.3 0.3", "not finite"),
        ("1 0.5 0.5 -0.1 0.1", "negative side"),
        ("1 1.3 0.5 0.1 0.1", "too far outside"),
        ("1 0.5 0.5 0.1", "has 4 values"),
        ("1 0.5 0.5 0.1 0.1 0.93", "has 6 values"),
        ("dog 0.5 0.5 0.1 0.1", "'dog', which is not a number"),
        ("1 0,5 0,5 0,1 0,1", "decimal point"),
        ("1,0.5,0.5,0.1,0.1", "separated by spaces"),
        ("0 0 0 2 2 2 2 0 dog 0", "oriented"),
    ],
)
def test_a_row_that_cannot_be_right_is_named_by_line_and_cause(tmp_path, row, cause):
    dataset = read(write(tmp_path, yolo(train=f"{ROW}\n{row}\n")))
    [problem] = dataset.problems
    assert (problem.fatal, problem.line, contents(dataset)) == (True, 3, TWO_DOGS)
    assert cause in problem.message


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"data.yaml": f"nc: 3\n{NAMES}"}, "counts 3 classes but names 2"),
        ({"data.yaml": f'{NAMES}train: "C:\\data"'}, r"data.yaml:2: .*single quotes"),
        ({"data.yaml": "names: [café]".encode("cp1252")}, "Save it as UTF-8"),
        ({"one.yaml": NAMES, "two.yaml": NAMES}, "Several files"),
        ({"classes.txt": "cat\ndog", "obj.names": "dog\ncat"}, "name different classes"),
    ],
)
def test_a_doubtful_description_is_refused(tmp_path, more, cause):
    with pytest.raises(UserError, match=cause):
        read(write(tmp_path, BY_KIND | more))


def test_yaml_aliases_are_never_expanded(tmp_path):
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    assert contents(read(write(tmp_path, BY_KIND | {"data.yaml": bomb + NAMES}))) == TWO_DOGS
    for key in ("names", "train", "nc"):
        with pytest.raises(UserError, match=key):
            read(write(tmp_path, {"data.yaml": f"{bomb}{NAMES}{key}: *a60"}))
