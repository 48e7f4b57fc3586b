import pytest

from tests.data.building import (
    DOG,
    IMAGE,
    TWO_DOGS,
    contents,
    only_image,
    problems,
    read,
    voc,
    write,
)


def year(folder, name, images="JPEGImages", labels="Annotations"):
    return {f"{folder}/{images}/{name}.jpg": IMAGE, f"{folder}/{labels}/{name}.xml": voc()}


LAYOUTS = {
    "devkit of two years": year("VOCdevkit/VOC2007", "a")
    | year("VOCdevkit/VOC2012", "b")
    | {"VOCdevkit/VOC2007/ImageSets/Main/trainval.txt": "a\n"}
    | {"VOCdevkit/VOC2012/ImageSets/Main/val.txt": "b\n"}
    | {"VOCdevkit/VOC2012/ImageSets/Main/dog_train.txt": "b -1\n"}
    | {"VOCdevkit/VOC2012/ImageSets/Segmentation/train.txt": "b\n"}
    | {"VOCdevkit/VOC2012/SegmentationClass/b.png": IMAGE},
    "trainval without val": year(".", "a", "jpegimages", "ANNOTATIONS")
    | year(".", "b", "jpegimages", "ANNOTATIONS")
    | {"imagesets/main/Train.txt": "a", "imagesets/main/trainval.txt": "a\nb"},
    "any folder names": year(".", "a", "fotos", "marken")
    | year(".", "b", "fotos", "marken")
    | {"train.txt": "fotos/a.jpg marken/a.xml", "valid.txt": "b.jpg"},
    "beside the images": year("train", "a", ".", ".") | year("valid", "b", ".", "."),
    "split by labels only": year(".", "a", "images", "xml/train")
    | year(".", "b", "images", "xml/val"),
    "split by images only": year(".", "a", "images/train", "xml")
    | year(".", "b", "images/val", "xml"),
    "matched by <filename>": year("train", "a")
    | {"val/b.jpg": IMAGE, "val/7.XML": voc(extra="<filename>C:\\old\\b.JPG</filename>")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_are_recognised(tmp_path, layout):
    dataset = read(write(tmp_path, LAYOUTS[layout]))
    assert (dataset.format, contents(dataset), problems(dataset)) == ("voc", TWO_DOGS, [])


def read_one(folder, text):
    return read(write(folder, {"a.jpg": IMAGE, "a.xml": text}))


def test_decimal_corners_are_read_and_count_from_one(tmp_path):
    dataset = read_one(tmp_path, voc(("dog", 1, 45.7, 200, "1e2")))
    assert (only_image(dataset), problems(dataset)) == ([("dog", 0, 44.7, 200, 100)], [])


@pytest.mark.parametrize(
    ("size", "kinds"),
    [
        ((0, 0), ["wrong_size"]),
        ((640, 480), ["wrong_size"]),
        ((100, 200), ["transposed_size"]),
        (("", ""), []),
        (None, []),
    ],
)
def test_a_zero_wrong_or_missing_size_yields_to_the_image(tmp_path, size, kinds):
    tag = "<size><width>{}</width><height>{}</height></size>".format(*size) if size else ""
    dataset = read_one(tmp_path, voc(size=tag))
    assert only_image(dataset) == [DOG]
    assert dataset.splits["train"].sizes.tolist() == [[200, 100]]
    assert problems(dataset) == [(kind, "a.xml", None) for kind in kinds]


def test_a_part_is_not_taken_for_its_object_and_flags_are_kept(tmp_path):
    part = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin></bndbox></part>"
    dataset = read_one(
        tmp_path, voc().replace("<object>", f"<object>{part}<difficult>1</difficult>")
    )
    assert (dataset.class_names, only_image(dataset)) == (("dog",), [DOG])
    assert dataset.splits["train"].objects.difficult.tolist() == [True]


def test_bad_objects_are_named_by_line(tmp_path):
    bad = [
        ("dog", "x", 1, 9, 9),
        ("", 1, 1, 9, 9),
        ("dog", 9, 1, 2, 9),
        ("dog", 0.1, 0.1, 0.5, 0.5),
    ]
    text = voc(("dog", 21, 21, 80, 80), *bad, extra="<!-- <object>\n</object> -->")
    dataset = read_one(tmp_path, text)
    assert problems(dataset) == [("bad_row", "a.xml", line) for line in (5, 6, 7, 8)]
    assert only_image(dataset) == [DOG]


def test_a_declared_encoding_is_honoured(tmp_path):
    text = '<?xml version="1.0" encoding="GBK"?>' + voc(("猫", 21, 21, 80, 80))
    assert read_one(tmp_path, text.encode("gbk")).class_names == ("猫",)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_entities_are_refused_unexpanded(tmp_path, encoding):
    entities = "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(40))
    text = f'<!DOCTYPE annotation [<!ENTITY e0 "x">{entities}]>' + voc(("&e40;", 1, 1, 9, 9))
    [problem] = read_one(tmp_path, text.encode(encoding)).problems
    assert problem.fatal
    assert "entities" in problem.message


def test_what_the_lists_miss_or_leave_out_is_reported(tmp_path):
    more = {"ImageSets/Main/train.txt": "a\ngone", "Annotations/lost.xml": voc()}
    dataset = read(write(tmp_path, year(".", "a") | year(".", "b") | more))
    assert {problem.kind: problem.line for problem in dataset.problems} == {
        "missing_image": 2,
        "orphan_labels": None,
        "unused_images": None,
    }


def test_two_folders_that_fit_the_labels_equally_are_not_guessed_between(tmp_path):
    dataset = read(write(tmp_path, {"rgb/a.jpg": IMAGE, "depth/a.png": IMAGE, "xml/a.xml": voc()}))
    assert [p.kind for p in dataset.problems if p.fatal] == ["ambiguous_labels"]
