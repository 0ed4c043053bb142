"""Processes that align ahead of the model."""

import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from functools import partial

from loky import ProcessPoolExecutor  # which, unlike Python's own, does not run the user's script

from datamodules.alignment.forced import realign
from datamodules.preparation import prepare_or_skip
from datamodules.pronunciation.lexicon import Lexicon
from datamodules.records import Recording, Utterance

UTTERANCES_PER_WORKER = 16  # fewer do not repay starting a process


def aligned_ahead(
    utterances: Sequence[Utterance], lexicon: Lexicon, workers: int, realigned: bool
) -> Iterator[Utterance]:
    """Each utterance, as soon as its alignment is in the cache."""
    waiting = [u for u in utterances if _needs_aligning(u)]
    workers = min(workers, len(waiting) // UTTERANCES_PER_WORKER)
    if workers < 2:
        yield from utterances
        return
    pool = ProcessPoolExecutor(workers, initializer=_start_worker)
    try:
        fill = partial(_fill_cache, lexicon=lexicon, realigned=realigned)
        finished = pool.map(fill, waiting, chunksize=8)
        for utterance in utterances:
            if _needs_aligning(utterance):
                next(finished)
            yield utterance
    finally:
        pool.shutdown(kill_workers=True)


def _needs_aligning(utterance: Utterance) -> bool:
    return utterance.alignment is None and not utterance.problem


def end_with_parent() -> None:
    """Exit as soon as the process that started this one has gone."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with_parent()


def _fill_cache(utterance: Utterance, lexicon: Lexicon, realigned: bool) -> None:
    recording = prepare_or_skip(utterance, lexicon)
    if realigned and isinstance(recording, Recording):
        realign(recording)
