import shutil

import pytest
from conftest import ROOT, call

from datamodules.records import InputError
from datamodules.tables import read_table
from lsf.runs.folder import RunFolder


@pytest.mark.parametrize(
    ("edited", "other"),
    [
        ("scores.csv", "textgrids/cat_as_kit.TextGrid"),
        ("textgrids/cat_as_kit.TextGrid", "scores.csv"),
    ],
)
def test_exporting_again_restores_missing_files_and_keeps_edits(tmp_path, edited, other):
    run = shutil.copytree(ROOT / "tests/stored/run-1", tmp_path / "run")
    call("export", run)
    first = (run / other).read_bytes()
    (run / other).unlink()
    call("export", run)
    assert (run / other).read_bytes() == first

    (run / other).unlink()
    (run / edited).write_text("my corrections")
    with pytest.raises(InputError, match=f"{edited} exists with other content"):
        call("export", run)
    assert (run / edited).read_text() == "my corrections" and not (run / other).exists()


def test_table_one_as_csv_and_latex(sample_run, tmp_path):
    tables = "--table", tmp_path / "t.csv", "--table", tmp_path / "t.tex"
    call("export", sample_run, *tables, "--metrics", "cos", "cos_rel")
    area = RunFolder(sample_run).summary().metrics["cos_rel"].auroc_macro
    _, row = read_table(tmp_path / "t.csv", ("metric",), {})
    assert (row.cells["metric"], float(row.cells["auroc_macro"])) == ("cos_rel", area)
    latex = (tmp_path / "t.tex").read_text()
    assert rf"{area:.3f} $\pm$" in latex and "disp" not in latex
