"""The code's own rules, beside the import rules in pyproject.toml."""

import ast
import re
from collections import Counter

from conftest import ROOT

import lsf

SOURCES = [path for package in ("lsf", "datamodules") for path in (ROOT / package).rglob("*.py")]


def test_each_public_name_is_typed_described_and_in_the_manual():
    typed = re.findall(r"import \w+ as (\w+)", (ROOT / "lsf/__init__.py").read_text())
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert sorted(typed) == lsf.__all__
    for name in lsf.__all__:
        description = getattr(lsf, name).__doc__
        assert description and not description.startswith(f"{name}(") and f"lsf.{name}" in manual


def test_no_two_classes_or_constants_have_one_name():
    names = Counter()
    for node in (node for path in SOURCES for node in ast.parse(path.read_text()).body):
        if isinstance(node, ast.ClassDef):
            names[node.name] += 1
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names[
                ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            ] += 1
    assert [name for name, count in names.items() if count > 1 and name[0].isupper()] == []


def test_only_flows_and_their_training_reach_into_a_flow():
    inside = [ROOT / "lsf" / name for name in ("flows", "training", "nn")]
    for path in SOURCES:
        if not any(path.is_relative_to(folder) for folder in inside):
            assert not re.search(r"\.dit\b|isinstance\([^)]*flow\b", path.read_text()), path
