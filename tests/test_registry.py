import os
import re
import sys
from typing import Literal

import pytest

from tests.plugin_support import plugin_folder  # noqa: F401
from yolofw import UserError, necks, plugins

pytestmark = pytest.mark.usefixtures("plugin_folder")

NECK = """
import yolofw

@yolofw.necks.register("{}")
def neck(inputs):
    return "built"
"""


@pytest.fixture
def folder(request):
    return request.getfixturevalue("plugin_folder")


@pytest.fixture
def part():
    @necks.register("mine")
    def mine(
        inputs, *, width: float = 1.0, mode: Literal["a", "b"] = "a", copy: tuple[int, ...] = (1,)
    ):
        """First line.

        More.
        """
        return inputs, width, mode, copy

    return necks["mine"]


def test_keyword_only_parameters_are_the_options(part):
    assert (part.description, part.provider) == ("First line.", __file__)
    assert part.defaults == {"width": 1.0, "mode": "a", "copy": [1]}
    assert part.complete({"width": 2}) == {"width": 2.0, "mode": "a", "copy": [1]}
    assert part.build("maps", copy=[2, 3]) == ("maps", 1.0, "a", (2, 3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"widht": 2}, "has no option 'widht'. Did you mean 'width'?"),
        ({"inputs": 2}, "has no option 'inputs'"),
        ({"width": "2"}, "model.neck.width: Input should be a valid number"),
        ({"width": True}, "model.neck.width"),
        ({"width": float("nan")}, "model.neck.width: Input should be a finite number"),
        ({"mode": "c"}, "model.neck.mode: Input should be 'a' or 'b' (got 'c')"),
        ({"copy": [1.5]}, "model.neck.copy.0"),
    ],
)
def test_options_are_strict(part, options, message):
    with pytest.raises(UserError, match=re.escape(message)):
        part.complete(options)


def test_an_option_without_a_default_must_be_given():
    necks.register("mine")(lambda inputs, *, size: size)
    assert necks["mine"].defaults == {}
    with pytest.raises(UserError, match=r"model\.neck\.size: Field required"):
        necks["mine"].build([])


@pytest.mark.parametrize(
    "factory", [lambda *, width=1: 0, lambda width=1: 0, lambda inputs, width=1: 0]
)
def test_a_part_that_would_be_handed_the_wrong_things_is_told_its_signature(factory):
    with pytest.raises(UserError, match=re.escape("must take (inputs, *, option=default)")):
        necks.register("mine")(factory)


def test_an_error_inside_a_plugins_part_names_its_line(folder, cli):
    (folder / "mine.py").write_text(NECK.format("mine").replace('"built"', "inputs[9]"))
    code, _, error = cli("train", "model/neck=mine")
    assert (code, "Traceback" in error) == (2, False)
    assert "mine.py failed at line 6" in error
    assert "return inputs[9]\nIndexError" in error


def test_an_option_cannot_be_called_name():
    necks.register("mine")(lambda inputs, *, name="x": name)
    with pytest.raises(UserError, match="cannot be called 'name'"):
        necks["mine"].build([])


@pytest.mark.parametrize("name", ["my-neck", "", dict])
def test_a_bad_or_forgotten_name_is_refused(name):
    with pytest.raises(UserError, match="Give the neck a name"):
        necks.register(name)


def test_a_typo_gets_the_nearest_name():
    with pytest.raises(UserError, match=r"no neck named 'spp_fnp'\. Did you mean 'spp_fpn'\?"):
        necks["spp_fnp"]


def test_a_notebooks_cell_may_run_twice():
    for value in (1, 2):
        cell = f"@necks.register('mine')\ndef mine(inputs):\n    return {value}"
        exec(cell, {"__name__": "notebook", "necks": necks})
    assert (necks["mine"].build([]), necks["mine"].provider) == (2, "notebook")


def test_files_and_folders_load_once_without_private_or_hidden_files(folder, tmp_path, monkeypatch):
    (folder / "first.py").write_text("\ufeff" + NECK.format("first"), "utf-8", newline="\r\n")
    for name in ("_helper.py", "._first.py", "notes.txt"):
        (folder / name).write_text("raise SystemError")
    (tmp_path / "first.py").write_text(NECK.format("second"))
    plugins.add_plugin_path(tmp_path / "first.py")
    plugins.add_plugin_path(folder / "first.py")

    assert necks["first"].provider == str(folder / "first.py")
    assert necks["second"].build([]) == "built"
    assert necks["first"].factory is necks["first"].factory


def test_the_working_directory_is_not_loaded_unasked(tmp_path, monkeypatch):
    (tmp_path / "stray.py").write_text(NECK.format("stray"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("YOLOFW_PLUGINS", os.pathsep)
    assert "stray" not in necks.parts()


@pytest.mark.parametrize(
    ("name", "message"), [("gone.py", "does not exist"), ("a.txt", "not a .py")]
)
def test_a_path_that_is_no_plugin_is_named(tmp_path, name, message):
    (tmp_path / "a.txt").touch()
    plugins.add_plugin_path(tmp_path / name)
    with pytest.raises(UserError, match=f"{name}.* {message}"):
        necks.parts()


@pytest.mark.parametrize("fault", ["import no_such_module", "def oops(:", "1 / 0"])
def test_a_broken_plugin_is_named_by_file_and_line_and_loads_once_mended(folder, fault):
    file = folder / "broken.py"
    file.write_text(f"{NECK.format('mended')}{fault}\n")
    with pytest.raises(UserError, match=f"(?s){re.escape(str(file))}.*line 7"):
        necks.parts()
    file.write_text(NECK.format("mended"))
    assert "mended" in necks.parts()


def test_a_clash_with_a_built_in_part_is_refused(folder):
    (folder / "mine.py").write_text(NECK.format("fpn"))
    with pytest.raises(UserError, match=r"named 'fpn': one from yolofw and one from .*mine\.py"):
        necks.parts()


def test_a_clash_between_plugins_names_both(folder):
    for name in ("a.py", "b.py"):
        (folder / name).write_text(NECK.format("same"))
    with pytest.raises(UserError, match=r"one from .*a\.py and one from .*b\.py"):
        necks.parts()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out a package with a plugin as pip would."""

    def lay_out(source):
        (tmp_path / "my_parts.py").write_text(source)
        (record := tmp_path / "my_parts-1.0.dist-info").mkdir()
        (record / "METADATA").write_text("Metadata-Version: 2.1\nName: my_parts\nVersion: 1.0\n")
        (record / "entry_points.txt").write_text("[yolofw.plugins]\nmine = my_parts\n")
        monkeypatch.syspath_prepend(tmp_path)
        plugins._load_installed.cache_clear()
        return tmp_path / "my_parts.py"

    yield lay_out
    sys.modules.pop("my_parts", None)


def test_an_installed_package_is_found_and_does_not_clash_with_its_own_file(install):
    file = install(NECK.format("installed"))
    assert necks["installed"].provider == str(file)
    plugins.add_plugin_path(file)
    assert necks["installed"].build([]) == "built"


def test_a_broken_installed_package_is_named(install):
    install("1 / 0")
    with pytest.raises(UserError, match=r"'mine' \(my_parts\) failed .*my_parts\.py, line 1"):
        necks.parts()
