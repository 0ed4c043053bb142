"""Ending a run when it is told to. Lightning's predict loop ignores SIGTERM, and ranks outlive their parent."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from lightning import Trainer


@contextmanager
def stopped_by_sigterm(trainer: Trainer) -> Iterator[None]:
    def stop(number: int, _frame: FrameType | None) -> None:
        if trainer.strategy.launcher is not None:
            trainer.strategy.launcher.kill(number)
        raise SystemExit(128 + number)

    # Lightning would replace the handler before the first batch is fetched, which is when alignment runs.
    trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def end_with_parent() -> None:
    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()
