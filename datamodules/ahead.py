"""Host work that runs beside a GPU's."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def one_ahead(items: Iterable[Item], wanted: bool = True) -> Iterator[Item]:
    """The same items. If `wanted`, a thread makes the next while the caller uses this one."""
    if not wanted:
        yield from items
        return
    wrapped = ([item] for item in items)
    thread = ThreadPoolExecutor(1)
    try:
        coming: Future[list[Item]] = thread.submit(next, wrapped, [])
        while found := coming.result():
            coming = thread.submit(next, wrapped, [])
            yield found.pop()
    finally:
        thread.shutdown(wait=False, cancel_futures=True)
