"""The manual's commands and examples, shortened and run in order, a page at a time."""

import re
import shlex
import shutil
from pathlib import Path

import cv2
import pytest

import yolofw
from tests.plugin_support import plugin_folder  # noqa: F401
from yolofw.cli import main
from yolofw.data.generated import write_shapes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"^# (\S+\.(?:py|yaml))$", re.MULTILINE)

SHORT = ["epochs=1", "steps_per_epoch=1", "batch_size=2", "image_size=64"]
NARROW = "model.backbone.width=0.03"
OTHER_PROGRAMS = {"make", ".ci/run", "pip", "pytest", "sbatch", "srun", "torchrun"}
OTHER_PROGRAMS |= {"tensorboard", "wandb"}
# What needs a cluster, an account or a download, or is dozens of jobs, is checked and not trained.
ONLY_SHOWN = re.compile(r"slurm|devices=4|=timm|conv\.74|experiment=versions|wandb data")


@pytest.fixture(scope="module")
def belongings(tmp_path_factory):
    """The files that the pages take their reader to have."""
    home = tmp_path_factory.mktemp("home")
    data = write_shapes(home / "my_dataset", (64, 48), train=8, val=4, test=2)
    description = (data / "data.yaml").read_text().partition("names")[0]
    (data / "data.yaml").write_text(f"{description}names: [cat, dog, car]\n")
    for name in ("DATA", "bccd"):
        shutil.copytree(data, home / name)
    photo = cv2.imread(str(next(data.rglob("*.jpg"))))
    for name in ("photo.jpg", "dog.jpg", "photos/a.jpg", "more/b/c.png"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(home / name), photo)
    video = cv2.VideoWriter(str(home / "clip.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 5, (64, 48))
    video.write(photo)
    video.release()

    tiny = ["model=yolov3_tiny", f"data.path={data}", *SHORT, NARROW]
    run = yolofw.train(*tiny, f"run_dir={home}/runs/my_run").path
    for command in (
        ["export", run, "--out", home / "model.onnx"],
        ["export", run, "--out", home / "net.cfg"],
        ["train", "-m", *tiny, f"run_dir={home}/runs/my_sweep"],
        ["tune", *tiny, "seed=0,1", "tune.trials=1", f"run_dir={home}/runs/my_search"],
    ):
        assert main([str(word) for word in command]) == 0
    for suffix in (".cfg", ".weights"):
        shutil.copy(home / f"net{suffix}", home / f"yolo-fastest-1.1{suffix}")
    shutil.copy(home / "net.names", home / "obj.names")
    shutil.copytree(home / "runs/my_sweep", home / "runs/versions")
    return home


def shortened(words):
    if words[0] == "predict" and "0" in words:  # there is no camera
        return ["clip.mp4" if word == "0" else word for word in words]
    words = [re.sub(r"(tune\.trials)=\d+", r"\1=2", word) for word in words]
    words = [word.replace("seed=0,1,2", "seed=0") for word in words]
    if words[0] not in ("train", "tune"):
        return words
    if ONLY_SHOWN.search(" ".join(words)):
        return [*words, "--show"]
    from_file = any(word.startswith("init=") for word in words)
    one_seed = any(word.startswith("experiment=") for word in words)
    return [*words, *SHORT, *[NARROW] * (not from_file), *["seed=0"] * one_seed]


def run_line(line, cli, monkeypatch):
    words = shlex.split(line.partition(" > ")[0], comments=True)
    if words and words[0] == "export":
        monkeypatch.setenv(*words[1].split("="))
    elif words and words[0] == "yolofw":
        code, _, error = cli(*shortened(words[1:]))
        assert code == 0, f"{line}\n{error}"
    elif words:
        assert next(word for word in words if "=" not in word) in OTHER_PROGRAMS


@pytest.mark.usefixtures("plugin_folder")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_a_pages_examples_run(page, belongings, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(belongings, tmp_path / "home"))
    for variable in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "wandb"))
    train = yolofw.train
    monkeypatch.setitem(vars(yolofw), "train", lambda *words: train(*words, *SHORT, NARROW))

    blocks = BLOCK.findall(page.read_text("utf-8"))
    for _, text in blocks:
        if named := FILE_NAME.search(text):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(text, "utf-8")
    for language, text in blocks:
        if language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                run_line(line, cli, monkeypatch)
        elif language == "python" and not FILE_NAME.search(text):
            exec(text, {"__name__": "example"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
