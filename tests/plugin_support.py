"""Plugins that last for one test."""

import sys

import pytest

from yolofw import plugins, registry


@pytest.fixture
def plugin_folder(tmp_path, monkeypatch):
    """An empty folder in YOLOFW_PLUGINS. What is registered during the test is forgotten."""
    folder = tmp_path / "my plugins 插件"
    folder.mkdir()
    monkeypatch.setenv(plugins.PLUGIN_PATH_VARIABLE, "")
    for each in (*registry.MODEL_REGISTRIES.values(), registry.converters):
        built_in = {name: part for name, part in each.parts().items() if part.provider == "yolofw"}
        monkeypatch.setattr(each, "_parts", built_in)
    monkeypatch.setenv(plugins.PLUGIN_PATH_VARIABLE, str(folder))

    def forget_modules():
        names = [name for name in sys.modules if name.startswith("yolofw_plugin_")]
        return {name: sys.modules.pop(name) for name in names}

    earlier = forget_modules()
    yield folder
    forget_modules()
    sys.modules.update(earlier)
    plugins._load_installed.cache_clear()
