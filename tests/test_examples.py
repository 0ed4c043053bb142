import subprocess
import sys

import pytest
from conftest import ROOT


@pytest.mark.parametrize("name", ["circle", "cat", "anomalies"])
def test_the_example_passes_its_own_assertions_and_draws_its_picture(name, tmp_path):
    subprocess.run(
        [sys.executable, ROOT / "examples" / f"{name}.py", tmp_path / "picture.png"], check=True
    )
    assert (tmp_path / "picture.png").stat().st_size > 10_000


def test_the_papers_figures_can_be_drawn_with_f5(checkpoint, tmp_path):
    options = "--flow=f5", f"--checkpoint={checkpoint}", "--steps=3"
    picture = tmp_path / "picture.png"
    subprocess.run([sys.executable, ROOT / "examples/cat.py", picture, *options], check=True)
    assert picture.stat().st_size > 10_000
