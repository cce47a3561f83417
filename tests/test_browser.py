"""The page and the report in headless Chromium. Only `.ci/full` runs these. Screenshots stay in pytest's folder."""

import shutil
import subprocess
import sys

import pytest
from test_runs import SAVED

from lrmt_jax import Translator
from lrmt_jax.data.text import read_lines, write_lines
from lrmt_jax.report import write_report

sync_api = pytest.importorskip("playwright.sync_api")
SAMPLES = ["الكلب يرى القطة الصغيرة.", "小狗看见了一只猫。", "<img src=x onerror=\"document.title='hacked'\">"]
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
DIRECTION = "element => getComputedStyle(element).direction"


@pytest.fixture
def page(tmp_path):
    with sync_api.sync_playwright() as playwright:
        browser, faults = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET), []
        page = browser.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "data:", "http://127.0.0.1:")) or faults.append(r.url))
        yield page
        page.screenshot(path=tmp_path / "wide.png", full_page=True)
        assert not faults and page.title() != "hacked" and not page.locator("img").count()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        browser.close()


def test_the_page_translates(page):
    run = SAVED / "format-1-smt"  # It copies the words that it doesn't know.
    lines = [*SAMPLES, next(read_lines(run / "test.source"))]
    command = [sys.executable, "-c", "import lrmt_jax.cli as cli; cli.main()", "serve", run, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().split()[2])
            page.fill("textarea", "\n".join(lines))
            page.press("textarea", "Control+Enter")
            page.locator("summary").last.click()
            shown = page.locator("article > p")
            assert shown.all_inner_texts() == Translator.load(run).translate(lines)
            assert [own.evaluate(DIRECTION) for own in shown.all()] == ["rtl", "ltr", "ltr", "ltr"]
            assert page.locator("details[open] p").count()
        finally:
            server.terminate()


def test_the_report_shows_any_script(page, trained, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    write_lines(run / "dev.hyp", [*SAMPLES, *list(read_lines(run / "dev.hyp"))[len(SAMPLES) :]])
    write_report(run)
    page.goto((run / "report.html").as_uri())
    cells = [page.locator("td[dir]").get_by_text(text, exact=True) for text in SAMPLES]
    assert [cell.evaluate(DIRECTION) for cell in cells] == ["rtl", "ltr", "ltr"]
    assert page.locator("polyline").count() == page.locator(".attention").count() == 3
