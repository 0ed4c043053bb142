"""The user's own flow, metric and reader, as docs/extending.md shows them."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from conftest import ROOT, call
from lightning import Trainer
from test_corpora import textgrid

import lsf
from datamodules.corpora import SAMPLE
from datamodules.tables import read_table

PAGE = (ROOT / "docs/extending.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A user's folder, after the page's commands have run in it."""
    folder = tmp_path_factory.mktemp("user")
    (folder / "mine.py").write_text("\n\n".join(blocks("python")[:3]))
    shutil.copytree(SAMPLE.parent, folder / "speech")
    entries = [row.cells for row in read_table(SAMPLE, ("id",), {})]
    for entry in entries:
        entry["labels"] = [int(mark) for mark in re.findall(r"\d", entry["labels"])]
    (folder / "speech/index.json").write_text(json.dumps(entries[:4]))
    command = Path(sysconfig.get_path("scripts"), "lsf")  # which has no "." in its search path
    for line in blocks("sh")[0].replace("\\\n", "").splitlines():
        subprocess.run([command, *shlex.split(line)[1:]], cwd=folder, check=True)
    return folder


def test_the_three_plug_ins_reach_the_columns_tables_and_page(home):
    run = lsf.RunFolder(home / "run")
    summary = run.summary()
    assert (summary.corpus, summary.flow.split()[0]) == ("mine.read", "MyFlow")
    assert summary.plugged_in == ["turning", "turning_rel", "loudness"]
    page = (run.path / "report.html").read_text()
    for name in summary.plugged_in:
        assert name in run.table().column_names and summary.metrics[name].auroc_pooled is not None
        assert name in page
    assert len(blocks("python")[0].splitlines()) < 50


def test_the_pages_script_runs(home):
    printed = subprocess.check_output(
        [sys.executable, "-c", blocks("python")[3]], cwd=home, text=True
    )
    area = lsf.RunFolder(home / "run").summary().metrics["turning_rel"].auroc_pooled
    assert float(printed.split()[-1]) == pytest.approx(area)


def test_an_edited_metric_does_not_pass_for_the_finished_run(home, tmp_path):
    shutil.copytree(home, tmp_path, dirs_exist_ok=True)
    (tmp_path / "mine.py").write_text((home / "mine.py").read_text().replace(".mean(0)", ".sum(0)"))
    command = [sys.executable, "-m", "lsf", "predict", "--config=run/config.yaml"]
    assert (
        "model.metrics was"
        in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    )


def straightness(trajectory):
    distance = trajectory.parts.norm(trajectory.path[0] - trajectory.path[-1])
    return distance / trajectory.parts.norm(trajectory.moves).sum(0)


def test_kept_paths_give_a_new_score_without_a_second_run(tmp_path, capsys):
    options = "--model.keep_paths=true", "--model.context=interleaved", "--data.frames=1500"
    call("predict", *options, "--data.limit=5", "--out", tmp_path)
    rows = lsf.RunFolder(tmp_path).measure(straightness).to_pydict()
    assert rows["straightness_rel"] == pytest.approx(rows["disp_rel"], abs=1e-6)
    capsys.readouterr()
    call("compare", tmp_path, "--metrics", "disp", "test_plugins.straightness", "--json")
    _, new, _ = json.loads(capsys.readouterr().out)["rows"]
    assert (new["metric"], new["spearman"]) == ("straightness", pytest.approx(1))


def cos(trajectory):
    return trajectory.cosine[0]


def total(trajectory):
    return trajectory.path.sum()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metrics": ["nowhere.metric"]}, "No module named 'nowhere'"),
        ({"metrics": [cos]}, "taken by another metric"),
        ({"metrics": [lambda trajectory: 0]}, "function with a name"),
        ({"metrics": [total]}, "one score for each part"),
        ({"flow": "collections.Counter"}, r"not an lsf\.Flow"),
        ({"noise": "Gaussian"}, "must be one of"),
    ],
)
def test_faulty_plug_ins_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        Trainer(logger=False).predict(
            lsf.Detector(**options), datamodule=lsf.SpeechDataModule(limit=1)
        )


def test_given_alignments_may_have_any_languages_symbols(tmp_path, checkpoint):
    symbols = ["ç", "ø", "S", "s", "a1", "8"]
    grid = textgrid([(0.3 + i / 5, 0.5 + i / 5, symbol) for i, symbol in enumerate(symbols)])
    (corpus := tmp_path / "corpus").mkdir()
    for name in ("cat", "bag"):
        shutil.copy(SAMPLE.with_name(f"{name}.flac"), corpus)
        (corpus / f"{name}.TextGrid").write_text(grid)
        (corpus / f"{name}.txt").write_text("schöne Grüße")
    call("fit", "--data.root", corpus, "--steps=3", "--out", tmp_path / "flow")
    for out, options in {
        "own": ["--model.flow", tmp_path / "flow"],
        "f5": ["--model.flow=f5", "--model.checkpoint", checkpoint],
    }.items():
        call("predict", "--data.root", corpus, *options, "--out", tmp_path / out)
        assert lsf.RunFolder(tmp_path / out).table()["phone"].to_pylist() == 2 * symbols
    assert set(lsf.RunFolder(tmp_path / "own").table()["heard"].to_pylist()) <= {*symbols, "SIL"}
    with pytest.raises(lsf.InputError, match="unknown phone 'ç': the flow knows AA"):
        call("predict", "--data.root", corpus, "--out", tmp_path / "english")
