"""Each kind of label file, saved again in the ways that editors, scripts and Windows save it."""

import json

import pytest

from tests.data.building import IMAGE, coco, contents, read, voc, write, yolo

CAT = "猫 é"
YAML = f"train: images/train\nval: images/val\nnc: 2\nnames:\n  0: no\n  1: {CAT}\n"
ROWS = "1 0.25 0.5 0.3 0.6\n1 0.25 0.5 0.3 0.6\n"
XML = '<?xml version="1.0" encoding="UTF-8"?>\n' + voc(*[(CAT, 21, 21, 80, 80)] * 2)
DOCUMENT = coco("a.jpg", categories=[(1, "no"), (2, CAT)])
DOCUMENT["annotations"] *= 2
JSON = json.dumps(DOCUMENT, ensure_ascii=False, indent=2) + "\n"

YOLO = yolo(ROWS) | {"data.yaml": YAML}
BARE = {"a.jpg": IMAGE, "a.txt": ROWS, "classes.txt": f"no\n{CAT}\n"}
DATASETS = {
    "data.yaml": YOLO,
    "labels/train/a.txt": YOLO,
    "classes.txt": BARE,
    "a.xml": {"a.jpg": IMAGE, "a.xml": XML},
    "train.txt": {"a.jpg": IMAGE, "a.xml": XML, "train.txt": "a\n"},
    "train.json": {"a.jpg": IMAGE, "train.json": JSON},
}
ENCODINGS = {
    "utf-8": str.encode,
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16 le": lambda text: f"\ufeff{text}".encode("utf-16-le"),
    "utf-16 be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
}
HABITS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "blank lines at the end": lambda text: text + "\n \n\n",
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "tabs": lambda text: text.replace("  ", "\t").replace(" 0.", "\t0."),
}
REWRITES = [
    ("data.yaml", "---\n# pets\n" + YAML.replace("\n", "  # note\n") + "...\n"),
    ("data.yaml", YAML.replace("images/", ".\\images\\") + "test: null\ndownload: |\n  x\n"),
    ("data.yaml", json.dumps({"train": "images/train", "val": "images/val", "names": ["no", CAT]})),
    ("data.yaml", f"names:\n- 'no'\n- \"{CAT}\"\nval: images/val/\ntrain: ./images/train\n"),
    ("data.yaml", YAML.replace("names:", "names: &n") + "also: *n\ntest: # none\n"),
    ("labels/train/a.txt", "1.0 2.5e-01 5E-1 .3 +0.6\n\n  01   0.25 0.5 0.3 0.6"),
    ("labels/train/a.txt", "1.000000000000000000e+00 0.25 0.5 0.3 0.6\n" * 2),
    ("labels/train/a.txt", "# by hand\n1 0.25 0.5 0.3 0.6 # one\n1\xa00.25 0.5 0.3 0.6"),
    ("labels/train/a.txt", "\ufeff1 0.25 0.5 0.3 0.6\r\r\n" * 2),
    ("a.xml", "\n  " + XML),
    ("a.xml", XML.replace("UTF-8", "utf-16")),
    ("a.xml", XML.replace("\n", "")),
    ("a.xml", XML.replace(">21<", ">\n 21.0\n<").replace(CAT, f"\n  {CAT}\n")),
    ("a.xml", XML.replace(CAT, f"<![CDATA[{CAT}]]>")),
    ("a.xml", XML.replace("<annotation>", '<!DOCTYPE annotation><annotation verified="yes">')),
    ("a.xml", XML.replace("<annotation>", '<annotation xmlns="urn:labels">')),
    ("a.xml", XML.encode("ascii", "xmlcharrefreplace")),
    ("a.xml", XML.replace("UTF-8", "ISO-8859-1").encode("latin-1", "xmlcharrefreplace")),
    ("train.json", json.dumps(DOCUMENT, sort_keys=True, separators=(",", ":"))),
    ("train.json", JSON.replace(": 2,", ": 2.0,").replace('"image_id": 1', '"image_id": "1"')),
    ("train.json", JSON.replace(" 60", ' "60"').replace(" 20", " 2e1")),
    ("train.json", JSON.replace('"bbox"', '"iscrowd": false, "area": null, "bbox"')),
    ("train.json", JSON.replace('"bbox"', '"file_name": "a.jpg", "bbox"')),
    ("train.json", JSON.replace('"file_name"', '"image_id": 1, "file_name"')),
    ("train.json", json.dumps({"info": {"notes": "x" * 100_000}} | DOCUMENT)),
]


def assert_reads_as_the_clean_file(folder, file, content):
    dataset = read(write(folder, DATASETS[file] | {file: content}))
    assert contents(dataset)["train"] == {"a.jpg": [(CAT, 20, 20, 80, 80)] * 2}
    assert dataset.problems == ()


@pytest.mark.parametrize("file", DATASETS)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encodings_and_editors_habits_change_nothing(tmp_path, file, encoding):
    for habit in (str, *HABITS.values()):
        content = ENCODINGS[encoding](habit(DATASETS[file][file]))
        assert_reads_as_the_clean_file(tmp_path, file, content)


@pytest.mark.parametrize("case", range(len(REWRITES)))
def test_other_spellings_change_nothing(tmp_path, case):
    assert_reads_as_the_clean_file(tmp_path, *REWRITES[case])


@pytest.mark.parametrize("file", ["a.xml", "train.json"])
def test_a_legacy_code_page_is_named_and_not_guessed(tmp_path, file):
    dataset = read(write(tmp_path, DATASETS[file] | {file: DATASETS[file][file].encode("gbk")}))
    [problem] = dataset.problems
    assert problem.fatal
    assert "Save it as UTF-8" in problem.message
