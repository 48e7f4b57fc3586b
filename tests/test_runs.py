import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolofw.errors import UserError
from yolofw.runs import Run, new_folder

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
texts = st.sampled_from(["1:30", "1:30.5", "2025-01-01", "no", "1e3", "${x}", "~", "<<"])
values = st.recursive(scalars | texts, lambda inner: st.lists(inner, max_size=3), max_leaves=6)


@given(value=values)
def test_a_config_reads_back_as_written_even_if_it_repeats_a_list(tmp_path, value):
    Run(tmp_path).write_config({"a": value, "b": value})
    assert Run(tmp_path).config == {"a": value, "b": value}


@given(
    content=st.binary(max_size=40) | st.text("!&*:-[]{}<?, \nainteg0", max_size=30).map(str.encode)
)
@pytest.mark.parametrize("record", ["config", "result", "history"])
def test_any_bytes_open_or_get_a_message_that_names_the_file(tmp_path, record, content):
    file = getattr(Run(tmp_path), f"{record}_file")
    file.write_bytes(content)
    try:
        getattr(Run(tmp_path), record)
    except UserError as error:
        message = str(error)
    else:
        return
    assert str(file) in message


def test_a_lock_holds_until_its_block_ends(tmp_path):
    with Run(tmp_path).locked(), pytest.raises(UserError, match="Another process"):
        Run(tmp_path).locked().__enter__()
    with Run(tmp_path).locked():
        assert (tmp_path / ".lock").exists()


def test_a_new_folder_has_a_plain_name_under_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = new_folder("../a=b c")
    assert (folder.parent, folder.name[15:]) == (tmp_path / "runs", "-.._a_b_c")
