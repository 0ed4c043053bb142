import subprocess
import sys

import pytest
from conftest import ROOT


@pytest.mark.parametrize("name", ["circle", "cat", "anomalies"])
def test_the_example_passes_its_own_assertions_and_draws_its_picture(name, tmp_path):
    subprocess.run([sys.executable, ROOT / "examples" / f"{name}.py", tmp_path / "picture.png"], check=True)
    assert (tmp_path / "picture.png").stat().st_size > 10_000
