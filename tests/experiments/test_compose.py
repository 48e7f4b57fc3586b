import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import yolofw
from yolofw.errors import IncompatiblePartsError, UserError
from yolofw.experiments.axes import listed_values
from yolofw.experiments.compose import compose
from yolofw.experiments.overrides import Override
from yolofw.experiments.store import choices
from yolofw.runs import Run

SMALL = ["model=yolov3_tiny", "image_size=64"]


@pytest.mark.parametrize(
    ("override", "advice"),
    [
        ("epoch=3", "'epochs'"),
        ("+typo=1", "no key 'typo'"),
        ("lr=0.1", "'optim.lr'"),
        ("model=yolov3_tiyn", "'yolov3_tiny'"),
        ("model.backbone=darknet19", "model/backbone=darknet19"),
        ("model/backbone/width=0.5", "model.backbone.width=0.5"),
        ("model.backbone.widht=0.5", "'width'"),
        ("optim=sgd", "optim.name"),
        ("epochs=many", "epochs"),
        ("epochs", "key=value"),
        ("lr0=0.01", "'optim.lr'"),
        ("weights=best.pt", "'init'"),
        ("backbone=darknet19", "'model/backbone'"),
        ("xyz=1", "--show"),
        ("model=YOLOv3-Tiny", "'yolov3_tiny'"),
        ("model=net.cfg", "import-darknet"),
        ("model=my net.safetensors", "'init=my net.safetensors'"),
        ("data=pets/data.yaml", "data.path=pets/data.yaml"),
        ("model/backbone=my_net", "YOLOFW_PLUGINS"),
        ("data.classes=cat,dog", "[a,b]"),
        ("epochs=3，", "valid integer (got '3，')"),
        ("seed=0,1", "Add -m"),
        ("model=yolov1,yolov2", "Add -m"),
        ("experiment=versions", "train -m"),
        ("optim.lr=(", "Cannot read"),
        ("data.path=", "empty"),
        ("launcher.jobs=2", "Add -m"),
        ("tune.trials=2", "yolofw tune"),
        ("hydra/launcher=submitit_slurm", "launcher=slurm"),
        ("hydra/launcher=joblib", "launcher.jobs"),
        ("hydra.launcher.partition=gpu", "launcher.partition=gpu"),
        ("hydra.run.dir=x", "run_dir"),
    ],
)
def test_a_mistake_is_answered_with_its_fix(cli, override, advice):
    code, _, error = cli("train", *SMALL, override)
    assert code == 2
    assert advice in error
    assert not Path("runs").exists()


def test_a_mistyped_key_is_refused_before_torch_loads():
    script = (
        "import sys; from yolofw.cli import main\n"
        "for mode in [], ['-m']: assert main(['train', *mode, 'epoch=3']) == 2\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "name", ["a (1) [x]", "epoch=3-step=4", "a,b", "数据 集", "${oc.env:HOME}"]
)
def test_paths_arrive_as_typed_and_absolute(name, tmp_path):
    config = compose([*SMALL, f"data.path={name}", f"run_dir='{name}/run'"])
    assert config.data.path == str(tmp_path / name)
    assert config.run_dir == str(tmp_path / name / "run")


@given(st.text(st.characters(exclude_characters="/\0'\"~", codec="utf-8"), min_size=1))
def test_any_file_name_is_a_path(name):
    assert Override.parse(f"init=/{name}").absolute_path == str(Path("/", name))


@pytest.mark.parametrize(
    ("typed", "classes"),
    [
        ("[猫, red fox,über tier]", ["猫", "red fox", "über tier"]),
        ("['猫,狗',\"é\"]", ["猫,狗", "é"]),
        ("{宠物:[猫,狗]}", {"宠物": ["猫", "狗"]}),
        ("猫", ["猫"]),
    ],
)
def test_classes_need_no_quotes_in_any_language(typed, classes):
    assert compose([*SMALL, f"data.classes={typed}"]).data.classes == classes


@given(st.text(st.characters(min_codepoint=128, codec="utf-8"), min_size=1))
def test_a_sweep_lists_values_of_any_letters(word):
    swept = Override("logger.group", f"{word},a{word}1")
    assert listed_values(swept, None) == [word, f"a{word}1"]


def test_a_swapped_part_takes_none_of_the_presets_values():
    config = compose(["model=yolov8n", "model/backbone=darknet53", "image_size=64"])
    assert config.model.backbone.options["width"] == 1.0


def test_parts_that_do_not_fit_are_told_from_other_mistakes():
    with pytest.raises(IncompatiblePartsError, match="scale_xy"):
        compose([*SMALL, "model/assigner=ratio"])


class TestLike:
    @pytest.fixture
    def earlier(self, tmp_path):
        config = compose([*SMALL, "optim.lr=0.003", "model.neck.width=0.5", "logger=wandb"])
        values = config.model_dump(mode="json") | {"run_dir": "/earlier"}
        values["data"]["classes"] = ["${oc.env:HOME}"]
        Run(tmp_path).write_config(values)
        return values

    def test_keeps_all_but_the_overrides_the_folder_and_the_tracker(self, cli, earlier):
        shown = yaml.safe_load(cli("train", "seed=5", "--like", ".", "--show")[1])
        no_tracker = earlier["logger"] | {"name": "none"}
        assert shown == earlier | {"seed": 5, "run_dir": None, "logger": no_tracker}

    def test_a_swapped_part_starts_from_its_defaults(self, earlier):
        config = compose(["model/neck=fpn"], base=earlier)
        assert (config.model.neck.options["width"], config.optim.lr) == (1.0, 0.003)

    def test_refuses_a_second_recipe_and_a_folder_that_is_no_run(self, cli, earlier):
        assert "only one" in cli("train", "--like", ".", "recipe=paper")[2]
        assert "no config.yaml" in cli("train", "--like", "nowhere")[2]


class TestConfigDir:
    @pytest.fixture
    def own(self, tmp_path):
        (folder := tmp_path / "it's 我的 [conf]" / "experiment").mkdir(parents=True)
        return folder

    def test_adds_choices(self, own):
        (own / "mine.yaml").write_text("# @package _global_\nepochs: 7\n")
        assert compose([*SMALL, "experiment=mine"], user_conf=own.parent).epochs == 7

    @pytest.mark.parametrize(
        ("name", "text", "advice"),
        [
            ("versions", "", "built-in"),
            ("mine", "epochs: [", "not valid YAML"),
            ("mine", "# @package _global_\nepoch: 7", "epoch"),
            ("mine", "epochs: 7", "@package _global_"),
            ("mine", "# @package _global_\nsweep: {seed: 1}", "list of lines"),
        ],
    )
    def test_refuses_a_bad_file(self, own, name, text, advice):
        (own / f"{name}.yaml").write_text(text)
        with pytest.raises(UserError, match=advice):
            compose([*SMALL, f"experiment={name}"], user_conf=own.parent)


def test_init_alone_brings_its_model(quick):
    run = yolofw.train(*quick, "epochs=1", "run_dir=a=b, [c]")
    config = compose([f"init={run.path}"])
    assert config.model.backbone.options["width"] == 0.03
    assert (config.model.neck.name, config.image_size) == ("tiny_fpn", 64)
    assert compose([f"init={run.path}", "model=yolov8n"]).model.backbone.name == "c2f"


def test_list_shows_every_preset_and_its_parts(cli):
    assert "v3's Darknet-53" in cli("list")[1]
    found = json.loads(cli("list", "--json")[1])
    assert list(found["presets"]) == choices("model")
    assert found["presets"]["yolov3"]["backbone"] == "darknet53"
    assert found["backbones"]["darknet53"]["options"]["width"] == 1.0


def test_summary_gives_darknets_figures_for_yolov3(cli):
    summary = json.loads(cli("summary", "model=yolov3", "image_size=416", "--json")[1])
    assert summary["gflops"] == pytest.approx(65.86, abs=0.01)  # the paper's Bn Ops
    assert sorted(level["stride"] for level in summary["levels"]) == [8, 16, 32]
    assert cli("summary", "--classes", "0")[0] == 2
