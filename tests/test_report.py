"""The pages, in headless Chromium."""

import csv
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from conftest import call

from datamodules.corpora import SAMPLE
from lsf.evaluation.auroc import score_interval
from lsf.report.advice import spell
from lsf.report.figures import run_figures
from lsf.runs.folder import RunFolder

HOSTILE = "</script><img src=x onerror=document.title='run'>"
NOTE_SOUNDS = """window.played = [];
AudioBufferSourceNode.prototype.start = (when, offset, seconds) => played.push([offset, seconds]);
AudioBufferSourceNode.prototype.stop = () => {};"""
OVERLAPS = """labels => {
  const boxes = labels.map(label => label.getBoundingClientRect());
  return boxes.some((a, i) => boxes.slice(i + 1).some(
    b => a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1));
}"""


@pytest.fixture
def opened(launch):
    """Opens a page offline on a phone's screen. Any error or request fails the test."""
    faults = []
    browser = launch()

    def open_page(path):
        page = browser.new_page(offline=True, viewport={"width": 390, "height": 800})
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r))
        page.add_init_script(NOTE_SOUNDS)
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        return page

    yield open_page
    assert not faults


def last_played(page, count):
    while len(played := page.evaluate("played")) < count:
        page.wait_for_timeout(20)
    return played[-1]


def test_a_learner_sees_what_to_fix_and_hears_it(opened, tmp_path, assess):
    pieces = [soundfile.read(SAMPLE.with_name(f"{name}.flac"))[0] for name in ("cat_as_kit", "van")]
    soundfile.write(tmp_path / "a.wav", np.concatenate(pieces), 16_000)
    text = "The cat sat on the mat. Zmaff zebras jump!"
    call("score", tmp_path / "a.wav", text, "--report", tmp_path / "a.html")
    result = assess(tmp_path / "a.wav", text)
    page = opened(tmp_path / "a.html")
    shown = ["The", "cat", "sat", "on", "the", "mat.", "extra speech", "Zmaff*", "zebras", "jump!"]
    assert page.locator(".sentence .word").all_inner_texts() == shown
    cat, extra, omitted = page.locator(".fixes li").all_inner_texts()
    assert cat.startswith("cat: ") and cat.endswith("the a sounded like the i in kit.")
    assert "not in the text" in extra and omitted == "zmaff zebras jump: not read."

    page.get_by_role("button", name="Play the recording").click()
    assert last_played(page, 1) == pytest.approx([0, result.recording.seconds], abs=1e-3)
    page.keyboard.press("n")
    assert page.locator(":focus").get_attribute("aria-label") == "cat, mispronounced"
    word = result.words[1]
    assert last_played(page, 2) == pytest.approx([word["start"], word["end"] - word["start"]])
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    phone = result.phones[3]
    assert last_played(page, 3) == pytest.approx([phone.start, phone.end - phone.start])
    assert "flagged" in page.locator(":focus").get_attribute("class")
    titles = page.locator("svg").evaluate_all("charts => charts.map(chart => chart.ariaLabel)")
    assert titles == ["cosine", "trace", "α", "β"]


def test_every_word_and_phone_of_a_long_reading_can_be_read(opened, tmp_path):
    rows = [line.split(",") for line in SAMPLE.read_text().splitlines()[1:]] * 2
    pieces = [soundfile.read(SAMPLE.with_name(row[1]))[0] for row in rows]
    soundfile.write(tmp_path / "a.wav", np.concatenate(pieces), 16_000)
    text = " ".join(row[2] for row in rows)
    call("score", tmp_path / "a.wav", text, "--flow=mel", "--report", tmp_path / "a.html")
    page = opened(tmp_path / "a.html")
    words = page.locator(".sentence .word:not(.extra)")
    assert words.all_inner_texts() == text.split() and not words.evaluate_all(OVERLAPS)
    words.last.click()
    assert page.locator(".panel .phone").count() == 3
    assert page.locator(".label").last.inner_text() == "van."
    assert not page.locator(".label").evaluate_all(OVERLAPS)
    assert page.locator(".all-sounds tbody th").count() == len(text.split())


@pytest.mark.parametrize(
    ("word", "phones", "letters"),
    [
        ("knight", "N AY T", "kn igh t"),
        ("cheese", "CH IY Z", "ch ee s"),
        ("made", "M EY D", "m a d"),
    ],
)
def test_phones_find_their_letters(word, phones, letters):
    assert spell(word, tuple(phones.split())) == tuple(letters.split())


def test_a_runs_page_shows_text_as_text_and_has_audio_only_on_request(opened, tmp_path):
    kit = SAMPLE.with_name("cat_as_kit.flac")
    rows = [
        ("id", "audio", "text", "labels"),
        (HOSTILE, kit, "The <em>cat</em> sat on the mat", "0 0 0 1" + " 0" * 11),
        (HOSTILE * 2, "missing.wav", "cat", ""),
    ]
    with (tmp_path / "list.csv").open("w") as file:
        csv.writer(file).writerows(rows)
    call("predict", "--data.root", tmp_path / "list.csv", "--out", run := tmp_path / "run")
    call("report", run, "--pdf")
    page = opened(run / "report.html")
    assert page.title() == "lsf: run" and page.locator("em, img[src=x]").count() == 0
    assert HOSTILE in page.locator("article h3").first.inner_text()
    assert HOSTILE in page.locator("#skipped").inner_text()
    assert '"sound": "' not in (run / "report.html").read_text()
    pdf = (run / "figures/roc_curves.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    call("report", run, "--audio")
    page = opened(run / "report.html")
    marked = page.locator("section", has_text="Most disputed").locator(".marked").first
    assert marked.inner_text() == "AE ✗"
    marked.click()
    assert last_played(page, 1)[0] == pytest.approx(
        RunFolder(run).table()["start"][3].as_py(), abs=0.01
    )


def test_a_researcher_sorts_redraws_and_searches_150_000_segments(opened, sample_run, tmp_path):
    run = RunFolder(shutil.copytree(sample_run, tmp_path / "run"))
    for name in ("scores", "signals", "utterances"):
        table = run.table(name)
        names = table["utterance"].to_pylist()
        copies = (
            table.set_column(0, "utterance", [[f"{u}#{i}" for u in names]]) for i in range(625)
        )
        pq.write_table(pa.concat_tables(copies), run.path / f"{name}.parquet")
    call("report", run.path)
    page = opened(run.path / "report.html")
    page.get_by_role("searchbox").fill("van#624")
    assert page.locator("#found h3").inner_text().startswith("van#624")
    page.get_by_role("searchbox").fill("JOHN rabbit")
    assert page.locator("#found-count").inner_text().startswith("625 found")

    metrics = run.summary().metrics
    page.get_by_role("button", name="Pooled AUROC").click()
    first = page.locator("#auroc tbody tr").first
    best = max(accuracy.auroc_pooled for accuracy in metrics.values())
    assert metrics[first.get_attribute("data-metric")].auroc_pooled == best
    assert "★" in first.locator("td").nth(1).inner_text()
    before = page.locator("#roc").inner_html(), page.locator("#per-phone").inner_text()
    page.get_by_role("button", name="rad", exact=True).click()
    after = page.locator("#roc").inner_html(), page.locator("#per-phone").inner_text()
    assert all(a != b for a, b in zip(before, after))
    assert min(page.locator(".interval").evaluate_all("all => all.map(i => i.offsetWidth)")) > 5


def test_the_score_interval_is_wide_for_one_error_and_usual_for_many():
    low, high = score_interval(1.0, 1, 100)
    assert low < 0.6 and high == 1
    assert score_interval(0.8, 1000, 1000) == pytest.approx((0.78, 0.819), abs=0.002)


def test_figures_show_the_chosen_metrics_and_signals_at_the_times_read(sample_run):
    run = RunFolder(sample_run)
    figures = run_figures(run, ["disp", "ll"])
    legend = figures["ROC curves"].axes[0].get_legend_handles_labels()[1]
    assert [label.split()[0] for label in legend] == ["disp", "ll"]
    assert figures["AUROC per phone"].axes[0].get_ylabel() == "AUROC of disp"
    plots = figures["Signals over flow time"].axes
    drawn = {plot.get_title(): list(plot.lines[0].get_xdata()) for plot in plots}
    times = run.summary().times
    assert (drawn["cosine"], drawn["speed"], drawn["trace"]) == (times[:-1], times[:-1], times[1:])
