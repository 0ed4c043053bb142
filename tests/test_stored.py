"""What a released lsf wrote must open whole."""

import shutil

from conftest import ROOT, call

from lsf.evaluation.run_folder import RunFolder


def test_a_format_1_run_opens(tmp_path, capsys):
    run = shutil.copytree(ROOT / "tests/stored/run-1", tmp_path / "run")
    for command in ("compare", "export", "report"):
        call(command, run)
    assert "15 common segments, 1 mispronounced" in capsys.readouterr().out
    assert len(RunFolder(run).table("signals")) == 15 and (run / "textgrids/cat_as_kit.TextGrid").exists()
    assert "The cat sat on the mat." in (run / "report.html").read_text()
