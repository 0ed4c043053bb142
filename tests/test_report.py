"""The pages, in headless Chromium."""

import csv
import shutil

import pytest
from conftest import call

from datamodules.corpora import SAMPLE
from lsf.report.figures import run_figures
from lsf.runs.folder import RunFolder

HOSTILE = "</script><img src=x onerror=document.title='run'>"
COUNT_SOUNDS = """window.played = [];
AudioBufferSourceNode.prototype.start = function () { played.push(this.buffer.duration) }"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def opened(browser, path):
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or faults.append(request),
    )
    page.add_init_script(COUNT_SOUNDS)
    page.goto(path.as_uri())
    page.locator(".phone").nth(3).click()
    assert not faults
    return page


def test_a_runs_page_shows_text_as_text_and_has_audio_only_on_request(browser, tmp_path):
    rows = [
        ("id", "audio", "text", "labels"),
        (
            HOSTILE,
            SAMPLE.with_name("cat_as_kit.flac"),
            "The <b>cat</b> sat on the mat",
            "0 0 0 1" + " 0" * 11,
        ),
    ]
    with (tmp_path / "list.csv").open("w") as file:
        csv.writer(file).writerows([*rows, (HOSTILE * 2, "missing.wav", "cat", "")])
    call("predict", "--data.root", tmp_path / "list.csv", "--out", run := tmp_path / "run")
    call("report", run, "--pdf")
    page = opened(browser, run / "report.html")
    assert page.title() == "lsf: run" and page.locator("b, img[src=x]").count() == 0
    assert (
        HOSTILE in page.locator("h3").first.inner_text()
        and HOSTILE in page.locator("#skipped").inner_text()
    )
    assert page.locator("figure img").count() == 4 and "cos" in page.locator("#auroc").inner_text()
    assert page.evaluate("played") == [] and '"pcm": "' not in (run / "report.html").read_text()
    pdf = (run / "figures/roc_curves.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    call("report", run, "--audio")
    assert len(opened(browser, run / "report.html").evaluate("played")) == 1


def test_figures_show_the_chosen_metrics_and_signals_at_the_times_read(sample_run):
    run = RunFolder(sample_run)
    figures = run_figures(run, ["disp", "ll"])
    legend = figures["ROC curves"].axes[0].get_legend_handles_labels()[1]
    assert [label.split()[0] for label in legend] == ["disp", "ll"]
    assert figures["AUROC per phone"].axes[0].get_ylabel() == "AUROC of disp"
    drawn = {
        p.get_title(): list(p.lines[0].get_xdata()) for p in figures["Signals over flow time"].axes
    }
    times = run.summary().times
    assert (drawn["cosine"], drawn["speed"], drawn["trace"]) == (times[:-1], times[:-1], times[1:])


def test_a_click_plays_the_phone_and_draws_its_signals(browser, tmp_path):
    call(
        "score",
        SAMPLE.with_name("cat.flac"),
        "the cat sat on the mat",
        "--flow=mel",
        "--report",
        tmp_path / "a.html",
    )
    page = opened(browser, tmp_path / "a.html")
    (seconds,) = page.evaluate("played")
    assert seconds == pytest.approx(
        page.evaluate("(p => p.end - p.start)(data.lists[0][1][0].phones[3])"), abs=1e-3
    )
    titles = page.locator("svg").evaluate_all(
        "charts => charts.map(chart => chart.ariaLabel.split(',')[0])"
    )
    assert titles == ["trace", "cosine", "α", "β"] and page.locator("polyline").count() == 8
