import json
import shutil

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event
from test_convert import toy_model
from test_runs import lines

from lrmt_jax import Translator
from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.report import write_report
from lrmt_jax.report.attention import pictures


def test_the_report_has_the_runs_figures_and_keeps_text_as_text(trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    page, results = (run / "report.html").read_text("utf-8"), json.loads((run / "results.json").read_text())
    assert f"{results['test']['bleu']:.1f} ± " in page and page.count("<polyline") == 3 and "target_embedding/*" in page
    assert "http" not in page.replace("http-equiv", "")
    assert not any(line in page for line in read_lines(run / "text" / "test.source"))
    write_lines(run / "dev.hyp", ["<script>alert(1)</script>" for _ in read_lines(run / "text" / "dev.source")])
    write_report(run)
    page = (run / "report.html").read_text("utf-8")
    assert "<script" not in page and page.count("&lt;script&gt;") == 10


@pytest.mark.parametrize("name", ["lstm", "transformer"])
def test_attention_is_a_distribution_over_the_source(trained, name):
    pairs = [("A dog sees the man.", "A dog."), ("a " * 40, "a"), ("", "a"), ("The cat.", "The man sees a cat.")]
    found = pictures(Translator([toy_model(trained, name)]), pairs, 3)
    assert ["".join(picture["source"]) for picture in found] == [" A dog sees the man.</s>", " The cat.</s>"]
    for picture in found:
        np.testing.assert_allclose(picture["weights"].sum(axis=1), np.ones(len(picture["target"])), 1e-5)


def test_tensorboard_has_the_journals_figures(trained):
    ((data,),), losses = [[path.read_bytes()] for path in trained.glob("tensorboard/events.out.tfevents.*")], {}
    while data:  # Each record has its length, a checksum, an event, and another checksum.
        size = int.from_bytes(data[:8], "little")
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        losses.update((event.step, value.simple_value) for value in event.summary.value if value.tag == "loss")
    assert losses == pytest.approx({line["step"]: line["loss"] for line in lines(trained)})
