"""Text files in, whole files out."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bs4 import UnicodeDammit
from platformdirs import user_cache_path

from datamodules.records import InputError


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank, stripped."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def is_file(path: Path) -> bool:
    """Also for a name that is too long, or in a folder that may not be entered."""
    return os.path.isfile(path)  # noqa: PTH113


def printable(text: str) -> str:
    """Bytes of a file's name that are not UTF-8 become escapes, so that the text can be stored."""
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def file_hash(path: Path, digits: int = 16) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:digits]


def walk(root: Path) -> Iterator[Path]:
    """Every file under `root` in a fixed order, through links, without hidden files."""
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    seen = set()
    for folder, children, names in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:
            children.clear()
            continue
        seen.add(real)
        children[:] = sorted(child for child in children if not child.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` once written, so that no reader sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{threading.get_ident()}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomically(path) as scratch:
        scratch.write_text(text, "utf-8")


def cache_folder() -> Path:
    return Path(os.environ.get("LSF_CACHE") or user_cache_path("lsf"))
