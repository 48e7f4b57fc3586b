import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolofw.reports.naming import distinguishing_overrides, name_of, settings_of


def config(preset="v3", neck="fpn", width=1.0, recipe="modern", lr=0.002, **rest):
    model = {"preset": preset, "neck": {"name": neck, "width": width}}
    return {"model": model, "recipe": {"name": recipe}, "optim": {"lr": lr}, "epochs": 30} | rest


def names(*configs):
    settings = [settings_of(each) for each in configs]
    return list(map(name_of, distinguishing_overrides(settings), settings))


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (config(preset="v1", neck="convs", width=0.5), "model=v1"),
        (config(neck="spp", width=0.5), "model/neck=spp"),
        (config(width=0.5), "model.neck.width=0.5"),
        (config(recipe="paper", lr=0.001), "recipe=paper"),
        (config(lr=0.005), "optim.lr=0.005"),
        (config(lr=0.005, epochs=60), "optim.lr=0.005 epochs=60"),
        (config(preset="v1", epochs=60), "model=v1 epochs=60"),
        (config(init="a\x1b[2J"), 'init="a\\u001b[2J"'),
    ],
)
def test_a_name_holds_what_differs_but_not_what_follows_from_it(other, expected):
    assert names(config(), other)[1] == expected


def test_an_option_is_named_where_it_varies_within_a_preset():
    assert names(config(), config(neck="pan"), config(preset="v1", neck="convs")) == [
        "model=v3 model/neck=fpn",
        "model=v3 model/neck=pan",
        "model=v1",
    ]


def test_each_versions_paper_recipe_brings_its_own_options():
    papers = config(preset="v1", recipe="paper", lr=0.01), config(recipe="paper", lr=0.001)
    assert names(*papers) == ["model=v1", "model=v3"]
    assert names(config(preset="v1", lr=0.01), config())[0] == "model=v1 optim.lr=0.01"


def test_a_lone_group_is_named_by_its_model():
    assert names(config()) == ["model=v3"]


def test_where_and_how_a_run_was_launched_is_no_difference():
    elsewhere = {"seed": 1, "run_dir": "x", "workers": 8, "logger": {"name": "wandb"}}
    moved = config(width=1, data={"path": "/copy"}, **elsewhere)
    assert settings_of(moved) == settings_of(config(data={"path": "/data"}))


def test_long_values_are_shortened_and_stay_distinct():
    first, second = names(*(config(init=f"{'a' * 50}/{middle}/{'z' * 50}") for middle in "12"))
    assert first != second
    assert len(first) < 50


@given(st.lists(st.tuples(*[st.sampled_from(["paper", "other"])] * 5), min_size=2, unique=True))
def test_different_configs_get_different_names(choices):
    assert len(set(names(*(config(*each) for each in choices)))) == len(choices)
