import pytest

from lrmt_jax.data.folder import find_corpus
from lrmt_jax.errors import UserError


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def create(tmp_path):
    def create(names, text=""):
        for name in names.split():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return create


def described(files):
    return " ".join([files.source, files.target, *(path.as_posix() for path in files.paths)])


def test_a_folder(create):
    create("train.pt-BR.xz train.zh_Hans dev.tsv.gz mono.pt-BR")
    corpus = find_corpus(".", "pt-BR", "zh_Hans")
    assert described(corpus.train) == "pt-BR zh_Hans train.pt-BR.xz train.zh_Hans"
    assert described(corpus.dev) == "pt-BR zh_Hans dev.tsv.gz"
    assert corpus.test is None


def test_flags_override_the_folder(create):
    create("train.cs x/v1.0.cs x/v1.0.en a,b.txt one two")
    for folder in (".", ""):
        corpus = find_corpus(folder, "cs", "en", train="x/v1.0", dev="a,b.txt", test="one,two")
        assert described(corpus.train) == "cs en x/v1.0.cs x/v1.0.en"
        assert described(corpus.dev) == "cs en a,b.txt"
        assert described(corpus.test) == "cs en one two"


def test_helpers(create):
    create("train.tsv helper/train.fr helper/train.en helper/de/train.de helper/de/train.cs helper/es/train.tsv")
    create("helper/sk/train.tsv", "sk\tcs\n")
    assert [described(helper) for helper in find_corpus(".", "cs", "en", ["fr", "de", "es", "sk"]).helpers] == [
        "fr en helper/train.fr helper/train.en",
        "cs de helper/de/train.cs helper/de/train.de",
        "es en helper/es/train.tsv",
        "cs sk helper/sk/train.tsv",
    ]


def test_a_label_may_look_like_a_format(create):
    create("train.po train.csv")
    assert described(find_corpus(".", "po", "csv").train) == "po csv train.po train.csv"


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ("train.cs train.cs.gz train.en", {}, "Both train.cs and train.cs.gz"),
        ("train.cs train.en train.tsv", {}, "Both train.tsv and train.cs"),
        ("train.tsv dev.cs", {}, "dev.en is missing"),
        ("train.ces train.eng", {}, "has no train.cs.*holds train.ces, train.eng"),
        ("train.ods", {}, "ods files are not supported"),
        ("a.PDF.gz", {"train": "a.PDF.gz"}, "pdf files are not supported"),
        ("a.cs a.en", {"train": "a.en,a.cs"}, "wrong way round"),
        ("a.cs", {"train": "a.cs,a.cs"}, "one file twice"),
        ("train.tsv", {"dev": "absent"}, "dev=absent: absent is not a file"),
        ("train.tsv", {"dir": "train.tsv"}, "not a folder"),
        ("", {"dir": ""}, "No training text"),
        ("train.tsv", {"helpers": ["fr"]}, "helper has no train.fr"),
        ("train.tsv helper/train.tsv", {"helpers": ["fr", "de"]}, "header must name fr and en"),
        ("train.tsv", {"helpers": ["en"]}, "both name en"),
        ("train.tsv", {"source": "EN"}, "both name en"),
        ("train.tsv", {"source": ""}, "source is empty"),
        *(("train.tsv", {"target": label}, "file name") for label in ("..", "a/b", "a\\b", "a\n", "a" * 300)),
    ],
)
def test_faults_name_their_cause(create, names, options, message):
    create(names)
    with pytest.raises(UserError, match=message) as error:
        find_corpus(**{"dir": ".", "source": "cs", "target": "en", **options})
    assert "\n" not in str(error.value)
