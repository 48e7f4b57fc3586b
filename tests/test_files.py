import pytest

from yolofw.files import atomic_file, write_atomically


def test_a_reader_sees_the_old_file_until_the_new_one_is_whole(tmp_path):
    write_atomically(path := tmp_path / "file", "old é")
    with atomic_file(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_text("utf-8") == "old é"
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"new"]


def test_an_error_leaves_the_old_file_and_nothing_else(tmp_path):
    write_atomically(path := tmp_path / "file", b"old")
    with pytest.raises(KeyboardInterrupt), atomic_file(path):
        raise KeyboardInterrupt
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_an_error_names_the_file_that_was_meant(tmp_path):
    with pytest.raises(FileNotFoundError) as error:
        write_atomically(tmp_path / "missing" / "file", b"")
    assert error.value.filename == str(tmp_path / "missing" / "file")
