"""Ending a run on SIGTERM, which Lightning's predict loop ignores."""

import signal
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

    # Lightning would replace the handler before the first batch, which is when alignment runs.
    trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
