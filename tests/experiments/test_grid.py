import math
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolofw.errors import UserError
from yolofw.experiments.folders import job_name
from yolofw.experiments.grid import expand, plan_grid
from yolofw.experiments.store import choices


@pytest.mark.parametrize(
    ("override", "values"),
    [
        ("seed=3", ["3"]),
        ("seed=0,1,1", ["0", "1"]),
        ("seed=choice(4,5)", ["4", "5"]),
        ("seed=range(1,6,2)", ["1", "3", "5"]),
        ("augment.flip=range(0.1,0.35,0.1)", ["0.1", "0.2", "0.3"]),
        ("augment.scale=[0.5,1.5],[1,1]", ["[0.5,1.5]", "[1,1]"]),
        ("optim.clip=null,1e-5", ["null", "1e-05"]),
        ("model=glob(yolov3*,exclude=*spp)", ["yolov3", "yolov3_tiny"]),
        ("data.path=a (1),数据,'x,y'", ["a (1)", "数据", "'x,y'"]),
        ("run_dir=a,b", ["a,b"]),
    ],
)
def test_hydras_sweep_syntax(override, values):
    assert [job[0].partition("=")[2] for job in expand([override])] == values


def test_a_comma_in_an_existing_path_is_no_sweep():
    Path("cats,dogs").mkdir()
    assert expand(["data.path=cats,dogs"]) == [["data.path=cats,dogs"]]


@given(st.lists(st.sets(st.integers(1, 99), min_size=1, max_size=4), min_size=3, max_size=3))
def test_every_combination_comes_once(axes):
    keys = "seed", "epochs", "workers"
    jobs = expand([f"{k}={','.join(map(str, v))}" for k, v in zip(keys, axes, strict=True)])
    assert len(jobs) == len(set(map(tuple, jobs))) == math.prod(map(len, axes))


@pytest.mark.parametrize(
    ("overrides", "advice"),
    [
        (["optim.lr=interval(0,1)"], "yolofw tune"),
        (["seed=range(1000000000000)"], "limit"),
        (["seed=range(100)", "epochs=range(1,100)"], "9,900 jobs"),
        (["seed=range(3,1)"], "no value"),
        (["seed=range(1,3,0)"], "Cannot read"),
        (["seed=glob(*)"], "presets or parts"),
        (["model=yolov3_tiny", "epochs=1,0"], "In the job epochs=0"),
        (["model=yolov3_tiny", "model/assigner=ratio"], "No job"),
    ],
)
def test_a_bad_sweep_is_refused_whole(overrides, advice):
    with pytest.raises(UserError, match=advice):
        plan_grid(overrides)


@given(st.lists(st.text(), max_size=4))
def test_generated_names_hold_no_equals_sign_nor_anything_else_to_quote(values):
    assert re.fullmatch(r"007[\w.-]*", job_name(7, [f"key={each}" for each in values]), re.ASCII)


@pytest.mark.parametrize("name", choices("experiment"))
def test_every_shipped_experiment_composes(name):
    points, skipped = plan_grid([f"experiment={name}", "data.path=somewhere", "seed=0"])
    assert len(points) > 1
    assert not skipped


def test_the_version_study_has_three_seeds_of_eight_models():
    assert len(expand(["experiment=versions"])) == 24


def test_typed_values_replace_an_experiments_own():
    points, _ = plan_grid(["experiment=versions", "model=yolov1_tiny,yolov5n", "seed=7"])
    configs = [point.config for point in points]
    made = [(each.model.preset, each.model.head.options.get("predictor")) for each in configs]
    assert made == [("yolov1_tiny", "dense"), ("yolov1_tiny", "conv"), ("yolov5n", None)]
    assert [each.image_size for each in configs] == [448, 448, 320]
    assert {(each.seed, each.recipe.name) for each in configs} == {(7, "modern")}


def test_show_lists_the_jobs_and_writes_nothing(cli):
    sweep = "model=yolov3_tiny", "model/assigner=best_anchor,ratio", "launcher.jobs=2"
    code, out, _ = cli("train", "-m", "--show", *sweep)
    assert code == 0
    assert re.search(r"model/assigner=ratio +The assigner 'ratio' does not fit", out)
    assert not list(Path().iterdir())
