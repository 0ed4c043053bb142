"""The one rule for files that lsf hands to users: it replaces only what it wrote, unchanged.

The cache folder has a receipt for the content of each. Without a receipt a file is left alone.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from datamodules.files import atomically, cache_folder, file_hash
from datamodules.records import InputError


@contextmanager
def publishing() -> Iterator[Callable[[Path], Path]]:
    """Gives a draft path for each place. At the end, all drafts take their places or none does."""
    drafts: dict[Path, Path] = {}
    with TemporaryDirectory() as scratch:
        yield lambda place: drafts.setdefault(place, Path(scratch, f"{len(drafts)}{place.suffix}"))
        for place, draft in drafts.items():
            if not (place.is_file() and file_hash(place) == file_hash(draft)):
                check_replaceable(place)
        for place, draft in drafts.items():
            with atomically(place) as copy:
                shutil.copyfile(draft, copy)
            _leave_receipt(place)


def check_replaceable(place: Path) -> None:
    if not place.exists() or (place.is_file() and _receipt(place).exists()):
        return
    raise InputError(
        f"{place} exists with other content, which lsf did not write or someone has changed,"
        " so nothing was written. Move it, or name another place"
    )


def _receipt(path: Path) -> Path:
    return cache_folder() / "written" / file_hash(path, 32)


def _leave_receipt(path: Path) -> None:
    with suppress(OSError):
        receipt = _receipt(path)
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()
