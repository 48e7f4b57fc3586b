import pytest

from tests.data.building import IMAGE, NAMES, ROW, coco, contents, jpeg, read, write, yolo
from yolofw import UserError


def unsplit(numbers):
    files = {f"{n}.jpg": IMAGE for n in numbers} | {f"{n}.txt": ROW for n in numbers}
    return files | {"data.yaml": NAMES}


def members(folder, **options):
    return {name: set(split) for name, split in contents(read(folder, **options)).items()}


def test_a_seeded_split_stays_put_when_images_are_added(tmp_path):
    before = members(write(tmp_path, unsplit(range(100))), test_share=0.1)
    after = members(write(tmp_path, unsplit(range(100, 300))), test_share=0.1)
    assert all(before[name] <= after[name] for name in ("train", "val", "test"))
    assert sum(map(len, after.values())) == 300
    assert (40 < len(after["val"]) < 80, 15 < len(after["test"]) < 45) == (True, True)
    assert members(tmp_path)["val"] == after["val"] != members(tmp_path, split_seed=1)["val"]


def test_identical_images_stay_together(tmp_path):
    write(tmp_path, unsplit(range(40)) | {f"{n}.jpg": jpeg() + b"%d" % (n % 20) for n in range(40)})
    val = {int(name[:-4]) for name in members(tmp_path)["val"]}
    assert val == {(n + 20) % 40 for n in val} != set()


@pytest.mark.parametrize("seed", range(5))
def test_two_images_fill_both_splits(tmp_path, seed):
    found = members(write(tmp_path, unsplit(range(2))), split_seed=seed)
    assert [len(found["train"]), len(found["val"])] == [1, 1]


def test_splits_can_be_put_together_anew(tmp_path):
    write(tmp_path, yolo())
    swapped = members(tmp_path, splits={"train": ["val"], "val": ["train"]})
    assert swapped == {"train": {"b.jpg"}, "val": {"a.jpg"}}
    with pytest.raises(UserError, match="no such split"):
        read(tmp_path, splits={"train": ["test"]})


@pytest.fixture
def pets(tmp_path):
    document = coco("a.jpg", categories=[(5, "cat"), (6, "dog"), (7, "1")])
    document["annotations"] = [document["annotations"][0] | {"category_id": n} for n in (5, 6, 7)]
    return write(tmp_path, {"a.jpg": IMAGE, "all.json": document})


@pytest.mark.parametrize(
    ("classes", "names", "labels", "ids"),
    [
        ([1, "cat"], ("1", "cat"), [1, 0], (7, 5)),
        ({"one": 1, "pet": ["cat", "dog"]}, ("one", "pet"), [1, 1, 0], None),
    ],
)
def test_classes_are_selected_and_merged(pets, classes, names, labels, ids):
    dataset = read(pets, classes=classes)
    split = dataset.splits["train"]
    assert (dataset.class_names, dataset.category_ids) == (names, ids)
    assert (split.objects.labels.tolist(), split.offsets.tolist()) == (labels, [0, len(labels)])


@pytest.mark.parametrize(
    ("classes", "cause"),
    [(["dogg"], "Did you mean 'dog'"), ({"a": "dog", "b": "dog"}, "twice"), ([], "at least one")],
)
def test_a_bad_choice_of_classes_is_refused(pets, classes, cause):
    with pytest.raises(UserError, match=cause):
        read(pets, classes=classes)
