import pytest

from tests.data.building import (
    DOG,
    IMAGE,
    TWO_DOGS,
    coco,
    contents,
    only_image,
    problems,
    read,
    write,
)

OFFICIAL = {
    "train2017/a.jpg": IMAGE,
    "val2017/b.jpg": IMAGE,
    "annotations/instances_train2017.json": coco("a.jpg"),
    "annotations/instances_val2017.json": coco("b.jpg"),
}
LAYOUTS = {
    "official": OFFICIAL
    | {"annotations/captions_val2017.json": coco("b.jpg"), "test2017/c.jpg": IMAGE}
    | {"annotations/person_keypoints_val2017.json": coco("b.jpg")},
    "roboflow": {"train/a.jpg": IMAGE, "train/_annotations.coco.json": coco("a.jpg")}
    | {"valid/b.jpg": IMAGE, "valid/_annotations.coco.json": coco("b.jpg")},
    "one folder of images": {"img/a.jpg": IMAGE, "img/b.jpg": IMAGE, "notes.json": {"a": 1}}
    | {"train.json": coco("C:\\old\\a.jpg"), "val.json": coco("/gone/img/B.JPG")},
    "namesakes in both splits": OFFICIAL | {"train2017/b.jpg": "x", "val2017/a.jpg": "x"},
    "namesakes in subfolders": {"1/a.jpg": IMAGE, "2/a.jpg": "x", "1/b.jpg": "x", "2/b.jpg": IMAGE}
    | {"train.json": coco("1/a.jpg"), "val.json": coco("old/2/b.jpg")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_are_recognised(tmp_path, layout):
    dataset = read(write(tmp_path, LAYOUTS[layout]))
    assert (dataset.format, contents(dataset), problems(dataset)) == ("coco", TWO_DOGS, [])


def test_one_file_can_be_named(tmp_path):
    dataset = read(write(tmp_path, OFFICIAL) / "annotations/instances_val2017.json")
    assert contents(dataset) == {"val": {"b.jpg": [DOG]}}


def test_odd_category_ids_in_another_order_share_one_map(tmp_path):
    categories = [(7, "cat"), (9_000_000_000, "dog"), (0, "owl")]
    labels = {
        f"annotations/instances_{name}2017.json": coco(file, categories=order, category_id=9e9)
        for name, file, order in (
            ("train", "a.jpg", categories),
            ("val", "b.jpg", categories[::-1]),
        )
    }
    dataset = read(write(tmp_path, OFFICIAL | labels))
    assert dataset.class_names == ("owl", "cat", "dog")
    assert dataset.category_ids == (0, 7, 9_000_000_000)
    assert contents(dataset) == TWO_DOGS


def test_where_splits_number_their_classes_differently_names_are_trusted(tmp_path):
    swapped = coco("b.jpg", categories=[(1, "dog"), (2, "cat")], category_id=1)
    dataset = read(write(tmp_path, OFFICIAL | {"annotations/instances_val2017.json": swapped}))
    assert (contents(dataset), dataset.category_ids) == (TWO_DOGS, (1, 2))
    assert {problem.kind for problem in dataset.problems} == {"category_ids_differ"}


def read_one(folder, document):
    return read(write(folder, {"a.jpg": IMAGE, "labels.json": document}))


def test_roboflows_parent_category_is_no_class(tmp_path):
    document = coco("a.jpg", categories=[(0, "dog"), (1, "cat"), (2, "dog")])
    for category in document["categories"]:
        category["supercategory"] = "dog" if category["id"] else "none"
    assert read_one(tmp_path, document).class_names == ("cat", "dog")


def test_crowds_areas_and_image_ids_are_kept(tmp_path):
    document = coco("a.jpg", iscrowd=1, area=1234.5, image_id=42)
    document["images"][0]["id"] = "42"
    split = read_one(tmp_path, document).splits["train"]
    kept = split.objects.crowd.tolist(), split.objects.areas.tolist(), split.image_ids.tolist()
    assert kept == ([True], [1234.5], [42])


def test_an_outline_stands_in_for_a_missing_box(tmp_path):
    document = coco("a.jpg", bbox=[], segmentation=[[20, 30, 50, 20, 40, 40], [80, 80, 70, 70]])
    assert only_image(read_one(tmp_path, document)) == [DOG]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"category_id": 3}, "no category has the id 3"),
        ({"image_id": 9}, "no image has the id 9"),
        ({"bbox": [1, 2, 3]}, "not the four numbers"),
        ({"bbox": [1, 2, None, 4]}, "missing"),
        ({"bbox": [1, 2, float("nan"), 4]}, "not finite"),
        ({"bbox": [0.1, 0.2, 0.3, 0.4]}, "looks like shares"),
        ({"bbox": [150, 60, 190, 90]}, "too far outside"),
    ],
)
def test_a_bad_annotation_is_named_by_its_id(tmp_path, change, cause):
    [problem] = read_one(tmp_path, coco("a.jpg", **change)).problems
    assert problem.fatal
    assert problem.message.startswith("annotation 101: ")
    assert cause in problem.message


def test_missing_and_twice_labelled_images_stop_the_run(tmp_path):
    dataset = read_one(tmp_path, coco("a.jpg", "gone.jpg", "a.jpg"))
    assert {p.kind for p in dataset.problems if p.fatal} == {"missing_image", "repeated_image"}


def test_a_missing_image_is_not_replaced_by_a_namesake_in_another_split(tmp_path):
    more = {"annotations/instances_val2017.json": coco("a.jpg", bbox=[1, 1, 9, 9])}
    dataset = read(write(tmp_path, OFFICIAL | more))
    assert [(p.kind, p.fatal) for p in dataset.problems] == [("repeated_image", True)]
