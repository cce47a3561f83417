"""Word lists and vectors take what corpora do."""

import gzip

import pytest

from lrmt_jax import UserError
from lrmt_jax.data.lexicon import LexiconFile
from lrmt_jax.embeddings.files import read_vectors

READERS = {
    "words.tsv": ("pes\tdog\nkůň\thorse\n", lambda path: list(LexiconFile(path))),
    "words.vec": (
        "2 2\npes 1 0\nkůň 0 1\n",
        lambda path: (list((own := read_vectors(path)).words), own.matrix.tolist()),
    ),
}


@pytest.mark.parametrize("name", READERS)
def test_a_file_from_windows_reads_as_the_clean_one_and_bad_bytes_name_their_line(tmp_path, name):
    text, read = READERS[name]
    (tmp_path / name).write_bytes(text.encode())
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(text.rstrip().replace("\n", "\r\n").encode("utf-8-sig")))
    assert read(tmp_path / f"{name}.gz") == read(tmp_path / name)
    (tmp_path / name).write_bytes(text.replace("ůň", "ů\u2028ň").encode())
    assert len(read(tmp_path / name)[0]) == len(read(tmp_path / name)) == 2
    (tmp_path / name).write_bytes(text.encode("cp1250"))
    with pytest.raises(UserError, match=f"line {text.count(chr(10))}: not valid utf-8"):
        read(tmp_path / name)
