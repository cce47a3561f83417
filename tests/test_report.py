import json
import shutil

from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.report import write_report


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
