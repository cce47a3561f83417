import bz2
import gzip
import io
import lzma
import os
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lrmt_jax.data.text import MAX_LINE_CHARACTERS, read_aligned, read_lines, write_lines
from lrmt_jax.errors import UserError

LINES = ["Příliš žluťoučký", "", "  kůň\t"]
TEXT = "\n".join(LINES) + "\n"
COMPRESSORS = {"gz": gzip.compress, "xz": lzma.compress, "bz2": bz2.compress}


def read(folder, data, name="a.txt", **options):
    (folder / name).write_bytes(data)
    return list(read_lines(folder / name, **options))


@pytest.mark.parametrize("character", "\r\u2028\u2029\x85\f\v\x1c")
def test_only_lf_and_crlf_end_a_line(tmp_path, character):
    assert read(tmp_path, f"a{character}b\nc\r\n".encode()) == [f"a{character}b", "c"]


@pytest.mark.parametrize("text", [TEXT, "\ufeff" + TEXT, TEXT.replace("\n", "\r\n"), TEXT[:-1]])
def test_marks_and_line_ends_change_nothing(tmp_path, text):
    assert read(tmp_path, text.encode(), name="a [1]*.txt") == LINES


@pytest.mark.parametrize("data", [b"", "\ufeff".encode()])
def test_an_empty_file_has_no_lines(tmp_path, data):
    assert read(tmp_path, data) == []


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files(tmp_path, suffix):
    data = COMPRESSORS[suffix](TEXT.encode())
    assert read(tmp_path, data, f"a.{suffix}") == LINES
    for broken in (data[:-9], TEXT.encode(), data[:12] + b"\xff" * 20 + data[32:]):
        with pytest.raises(UserError, match=rf"a\.{suffix}, line \d+: .*truncated or corrupt"):
            read(tmp_path, broken, f"a.{suffix}")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1250"])
def test_named_encodings(tmp_path, encoding):
    assert read(tmp_path, TEXT.encode(encoding), encoding=encoding) == LINES


@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        (b"fine\n" * 5000 + "kůň\n".encode("cp1250"), "utf-8", r"a\.txt, line 5001: not valid utf-8.*--flag"),
        ("a\nků".encode()[:-1], "utf-8", "line 2: not valid"),
        ("a\nb".encode("utf-16")[:-1], "utf-16", "line 2: not valid"),
        ("plain\n".encode("utf-16-le"), "utf-8", "line 1: holds NUL.*--flag"),
        (b"ab", "utf-16", "line 1: not valid utf-16"),
        (b"a", "klingon", "--flag=klingon is not a known encoding"),
        (b"a", "hex", "--flag=hex is not a known encoding"),
    ],
    ids=range(7),
)
def test_bad_bytes_name_the_line_and_the_option(tmp_path, data, encoding, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, data, encoding=encoding, option="--flag")


def test_missing_files_and_folders(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(UserError, match="Can't read"):
            list(read_lines(path))


def test_line_size_limit(tmp_path):
    longest = "a" * MAX_LINE_CHARACTERS
    assert read(tmp_path, f"\ufeff{longest}\r\nb".encode()) == [longest, "b"]
    with pytest.raises(UserError, match="line 2: longer than"):
        read(tmp_path, f"b\n{longest}a\n".encode())


def test_standard_input_yields_lines_as_they_arrive(monkeypatch):
    output, input_ = os.pipe()
    os.set_blocking(output, False)  # Reading ahead then fails the test instead of hanging it.
    with open(output, "rb") as pipe:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
        lines = read_lines("-")
        for line in LINES:
            os.write(input_, f"{line}\n".encode())
            assert next(lines) == line
        os.close(input_)
        assert list(lines) == []
        assert not pipe.closed


@pytest.mark.parametrize(("first", "second"), [(2, 5), (5, 2), (0, 1)])
def test_different_lengths_give_both_names_and_counts(tmp_path, first, second):
    write_lines(tmp_path / "a", ["x"] * first)
    write_lines(tmp_path / "b", ["y"] * second)
    with pytest.raises(UserError, match=f"a has {first} lines but .*b has {second};"):
        list(read_aligned(tmp_path / "a", tmp_path / "b"))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text("a ň\r\t\ufeff\u2028\x85😀", max_size=4), max_size=4))
def test_written_lines_read_back(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "round-trip.txt"
    write_lines(path, lines)
    assert list(read_lines(path)) == lines
