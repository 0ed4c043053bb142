"""What a released lsf wrote must open whole."""

import shutil

import pyarrow.parquet as pq
import pytest
from conftest import ROOT, call

import lsf
from datamodules.corpora import SAMPLE
from lsf.runs.folder import RunFolder


def test_a_format_1_run_opens(tmp_path, capsys):
    run = shutil.copytree(ROOT / "tests/stored/run-1", tmp_path / "run")
    for command in ("compare", "export", "report"):
        call(command, run)
    assert "15 common segments, 1 mispronounced" in capsys.readouterr().out
    assert (
        len(RunFolder(run).table("signals")) == 15
        and (run / "textgrids/cat_as_kit.TextGrid").exists()
    )
    assert "The cat sat on the mat." in (run / "report.html").read_text()


def test_a_format_1_flow_gives_the_scores_that_it_gave(tmp_path):
    flow = ROOT / "tests/stored/flow-1"
    call(
        "predict",
        "--model.flow",
        flow,
        "--data.limit=2",
        "--data.aligner=forced",
        "--out",
        tmp_path,
    )
    ours = RunFolder(tmp_path).table().to_pydict()
    theirs = pq.read_table(ROOT / "tests/stored/flow-1-scores.parquet").drop_columns("speaker")
    for name, values in theirs.to_pydict().items():
        is_float = isinstance(values[0], float)
        assert ours[name] == (pytest.approx(values, 1e-3, 2e-3) if is_float else values), name
    assert lsf.score(SAMPLE.with_name("cat.flac"), "the cat sat on the mat", flow=flow).score > 0


def test_an_unfinished_format_1_run_resumes(tmp_path, capsys):
    run = shutil.copytree(ROOT / "tests/stored/unfinished-run-1", tmp_path / "run")
    options = "--model.flow", ROOT / "tests/stored/flow-1", "--data.aligner=forced"
    call("predict", "--config", run / "config.yaml", *options, "--out", run)
    assert "Resuming: 1 of 2" in capsys.readouterr().out
    assert len(RunFolder(run).table()) == len(RunFolder(run).table("signals")) == 30
