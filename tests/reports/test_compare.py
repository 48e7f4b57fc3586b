"""`yolofw compare`, as it is typed."""

import csv
import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.reports.study import CLASSES, labelled_split, write_group
from yolofw.reports.comparison import compare
from yolofw.reports.effects import effects_of
from yolofw.runs import Result, Run

HOSTILE = "<img src=x onerror=alert(1)>|[red]*"


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    return {name: labelled_split(folder / name, seed) for seed, name in enumerate(["val", "test"])}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Two equal models and a poor one; moved, and with their dataset gone."""
    folder = tmp_path_factory.mktemp("study")
    splits = {name: labelled_split(folder / "data" / name, len(name)) for name in ("val", "test")}
    for place, (preset, blur) in enumerate({"sharp": 0.04, "twin": 0.04, HOSTILE: 0.15}.items()):
        write_group(folder / "runs" / str(place), splits, preset, blur)
    shutil.rmtree(folder / "data")
    return (folder / "runs").rename(folder / "moved [1] 研究")


@pytest.fixture
def as_json(cli):
    def run(*arguments):
        code, output, error = cli("compare", *arguments, "--json")
        assert code == 0, error
        return json.loads(output)

    return run


def test_real_differences_are_told_from_noise(study, as_json):
    report = as_json(study)
    verdicts = {frozenset((d["a"], d["b"])): d["verdict"] for d in report["differences"]}
    assert verdicts == {
        frozenset(("model=sharp", "model=twin")): "not distinguishable",
        frozenset(("model=sharp", f"model={HOSTILE}")): "better",
        frozenset(("model=twin", f"model={HOSTILE}")): "better",
    }
    assert report["groups"][-1]["name"] == f"model={HOSTILE}"
    for each in report["differences"]:
        assert (each["map"]["low"] > 0) == (each["verdict"] == "better")


@pytest.mark.parametrize(
    ("flags", "split", "field"), [([], "test", "test_metrics"), (["--split=val"], "val", "metrics")]
)
def test_means_are_those_of_the_runs_own_scores(study, as_json, flags, split, field):
    report = as_json(study, *flags)
    assert report["split"] == split
    for group in report["groups"]:
        scores = [getattr(Run(study / folder).result, field) for folder in group["folders"]]
        assert group["runs"] == len(scores) == 3
        for key in ("map", "map50", "voc07"):
            assert group[key]["mean"] == pytest.approx(np.mean([each[key] for each in scores]))
            assert group[key]["low"] < group[key]["mean"] < group[key]["high"]
        for name, each in group["per_class"].items():
            assert each["map"] == pytest.approx(
                np.mean([s["per_class"][name]["map"] for s in scores])
            )


def test_more_comparisons_widen_an_interval(study, as_json):
    among_three, alone = as_json(study), as_json(study / "0", study / "1")
    assert among_three["differences"][0]["map"]["high"] > alone["differences"][0]["map"]["high"]


def test_a_baseline_is_compared_with_each_other_group(study, as_json, cli):
    differences = as_json(study, "--baseline", "model=twin")["differences"]
    assert [(each["b"], each["verdict"]) for each in differences] == [
        ("model=twin", "not distinguishable"),
        ("model=twin", "worse"),
    ]
    code, _, error = cli("compare", study, "--baseline", "model=twim")
    assert (code, "Did you mean 'model=twin'?" in error) == (2, True)


def test_with_one_seed_it_says_what_it_cannot_know(study, as_json, cli, tmp_path):
    runs = study / "0" / "0", study / "2" / "0"
    (difference,) = as_json(*runs)["differences"]
    assert (difference["verdict"], difference["map"]["low"]) == ("unknown", None)
    code, output, _ = cli("compare", *runs, "--html", tmp_path / "page.html")
    assert (code, "one seed" in output, "seed=0,1,2" in output) == (0, True, True)


def test_a_run_counts_once_though_given_twice_or_copied(study, as_json, tmp_path):
    shutil.copytree(study / "0" / "1", tmp_path / "copy")
    report = as_json(study / "0", study / "0" / "0", tmp_path)
    assert [group["runs"] for group in report["groups"]] == [3]
    assert [note for note in report["notes"] if "repeats" in note and "copy" in note]


def test_unfinished_runs_are_left_out_and_named(study, as_json, cli, tmp_path):
    Run(tmp_path).write_config({"seed": 0})
    Run(tmp_path).write_result(Result(status="failed"))
    assert as_json(study, tmp_path)["notes"] == [f"Left out as failed: {tmp_path}."]
    code, _, error = cli("compare", tmp_path)
    assert (code, "no finished run" in error) == (2, True)


def test_runs_scored_on_different_data_are_not_ranked(study, splits, cli, tmp_path):
    (other,) = write_group(tmp_path, splits, "sharp", 0.04, seeds=[7])
    code, output, error = cli("compare", study, tmp_path)
    assert (code, output) == (2, "")
    assert "different test images" in error
    assert str(other.path) in error


def test_validation_is_used_unless_all_have_a_test_split(splits, as_json, cli, tmp_path):
    write_group(tmp_path / "a", splits, "a", 0.04, seeds=[0])
    write_group(tmp_path / "b", {"val": splits["val"]}, "b", 0.04, seeds=[0])
    report = as_json(tmp_path)
    assert report["split"] == "val"
    assert any("best epoch was chosen" in note for note in report["notes"])
    code, _, error = cli("compare", tmp_path, "--split", "test")
    assert (code, "no record of a test split" in error) == (2, True)


def test_other_training_data_makes_another_group(splits, as_json, tmp_path):
    for run in write_group(tmp_path, splits, "a", 0.04, seeds=[0, 1]):
        result = run.result
        result.data_fingerprint["train"] = run.path.name * 16
        run.write_result(result)
    names = {group["name"] for group in as_json(tmp_path)["groups"]}
    assert names == {"data.fingerprint=00000000", "data.fingerprint=11111111"}


@pytest.mark.parametrize(("name", "message"), [("absent", "is not a folder"), ("", "is no run in")])
def test_a_wrong_folder_is_refused(cli, tmp_path, name, message):
    code, _, error = cli("compare", tmp_path / name)
    assert (code, message in error) == (2, True)


def test_a_keys_effect_is_measured_between_groups_that_differ_in_nothing_else(splits, tmp_path):
    for preset, lr, blur in [("a", 1, 0.04), ("a", 2, 0.1), ("b", 1, 0.06), ("c", 3, 0.2)]:
        write_group(tmp_path / f"{preset}{lr}", splits, preset, blur, lr=lr)
    groups = compare([tmp_path]).groups
    ap = {group.name: group.scores["map"].mean for group in groups}
    best, second, confounded = effects_of(groups)["lr"]
    assert (best.value, best.groups, confounded.change) == ("1", 2, None)
    assert second.change.mean == pytest.approx(ap["model=a lr=2"] - ap["model=a lr=1"])
    assert second.change.verdict == "worse"


def test_terminal_csv_and_markdown_give_the_table(study, cli, as_json, tmp_path):
    table, text = tmp_path / "new" / "table.csv", tmp_path / "table.md"
    code, output, _ = cli("compare", study, "--csv", table, "--markdown", text)
    poor = as_json(study)["groups"][-1]
    shown = f"{poor['map']['mean']:.3f} ± {poor['map']['high'] - poor['map']['mean']:.3f}"
    assert (code, HOSTILE in output, shown in output) == (0, True, True)
    assert rf"| model=\<img src=x onerror=alert(1)\>\|\[red\]\* | 3 | {shown} |" in text.read_text()
    row = list(csv.DictReader(table.read_text().splitlines()))[-1]
    assert (row["group"], row["verdict"]) == (poor["name"], "worse")
    assert float(row["map_low"]) == poor["map"]["low"]
    assert float(row["difference_high"]) < 0


def test_the_run_to_export_is_chosen_on_validation(splits, cli, tmp_path):
    write_group(tmp_path / "poor", splits, "poor", 0.3)
    runs = write_group(tmp_path / "good", splits, "good", 0.04)
    for run, score in zip(runs, (0.2, 0.9, 0.5), strict=True):
        run.write_result(run.result.model_copy(update={"metrics": {"map": score}}))
    assert f"yolofw export {runs[1].path} " in cli("compare", tmp_path)[1]


def test_figures_name_their_groups_in_plain_text(splits, cli, tmp_path):
    names = [HOSTILE, "血小板 $x^{$"]
    for number, name in enumerate(names):
        write_group(tmp_path / str(number), splits, name, 0.04 + 0.1 * number, seeds=[0])
    assert cli("compare", tmp_path, "--figures", tmp_path / "figures")[0] == 0
    files = list((tmp_path / "figures").iterdir())
    assert len(files) == 5
    for file in files:
        texts = {each.text for each in ElementTree.parse(file).findall(".//{*}text")}
        assert {f"1  model={names[0]}", f"2  model={names[1]}"} <= texts


def test_no_csv_cell_is_a_formula(splits, cli, tmp_path):
    for value in (1, 2):
        write_group(tmp_path / str(value), splits, "a", 0.04, seeds=[0], **{"=SUM(A1)": value})
    cli("compare", tmp_path, "--csv", tmp_path / "table.csv")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert {row["group"] for row in rows} == {"'=SUM(A1)=1", "'=SUM(A1)=2"}
    assert rows[1]["against"].startswith("'")


def test_comparing_never_loads_torch(study, tmp_path):
    script = "import sys, yolofw.cli; print(yolofw.cli.main(), 'torch' in sys.modules)"
    command = [sys.executable, "-c", script, "compare", study, "--html", tmp_path / "page.html"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.endswith("0 False\n")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_page_stands_alone_in_a_browser_and_names_stay_text(study, cli, tmp_path):
    from playwright.sync_api import sync_playwright

    file = tmp_path / "page.html"
    assert cli("compare", study, "--html", file)[0] == 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True).new_page()
        complaints, requests = [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())

        assert complaints == []
        assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
        assert page.locator("script, [onerror]").count() == 0
        assert HOSTILE in page.inner_text("#scores")
        for section in ("#classes", "#confusion"):
            assert all(name in page.inner_text(section) for name in CLASSES)
        for section in ("#differences", "#effects", "#errors"):
            assert "model=twin" in page.inner_text(section)
        assert (page.locator("#charts img").count(), page.locator("#pictures img").count()) == (
            5,
            16,
        )
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for width in (1400, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
