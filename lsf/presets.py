"""The files in `configs/` and `sweeps/`, which a wheel carries inside the package."""

from collections.abc import Sequence
from pathlib import Path

PACKAGE = Path(__file__).parent


def locate(name: str) -> str:
    """`name` itself if it exists, or else the preset that it names."""
    places = (Path(name), PACKAGE / name, PACKAGE.parent / name)
    return str(next((place for place in places if place.is_file()), name))


def with_presets(arguments: Sequence[str]) -> list[str]:
    split = [part for a in arguments for part in (a.split("=", 1) if a.startswith("--config=") else [a])]
    return [locate(a) if before in ("--config", "-c") else a for before, a in zip(["", *split], split)]
