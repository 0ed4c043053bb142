"""The files in `configs/` and `sweeps/`, which a wheel carries inside the package."""

from collections.abc import Sequence
from pathlib import Path

PACKAGE = Path(__file__).parent.parent


def locate(name: str) -> str:
    """`name` itself if it exists, or else the preset that it names."""
    places = (Path(name), PACKAGE / name, PACKAGE.parent / name)
    return str(next((place for place in places if place.is_file()), name))


def with_presets(arguments: Sequence[str]) -> list[str]:
    located: list[str] = []
    for argument in arguments:
        if argument.startswith("--config="):
            located += ["--config", locate(argument.removeprefix("--config="))]
        elif located and located[-1] in ("--config", "-c"):
            located.append(locate(argument))
        else:
            located.append(argument)
    return located
