import shutil

import pytest
from conftest import ROOT, call

from datamodules.records import InputError


@pytest.mark.parametrize(
    ("edited", "other"),
    [("scores.csv", "textgrids/cat_as_kit.TextGrid"), ("textgrids/cat_as_kit.TextGrid", "scores.csv")],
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
