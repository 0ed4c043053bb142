"""Processes that align ahead of the model."""

import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from functools import partial

from loky import ProcessPoolExecutor  # which, unlike Python's own, does not run the user's script

from datamodules.preparation import prepare_or_skip
from datamodules.pronunciation.lexicon import Lexicon
from datamodules.records import Utterance

UTTERANCES_PER_WORKER = 16  # fewer do not repay starting a process


def align_ahead(utterances: Sequence[Utterance], lexicon: Lexicon, workers: int) -> Iterator[None]:
    """Fill the alignment cache in parallel, yielding once for each utterance."""
    waiting = [u for u in utterances if u.alignment is None and not u.problem]
    workers = min(workers, len(waiting) // UTTERANCES_PER_WORKER)
    if workers < 2:
        return
    pool = ProcessPoolExecutor(workers, initializer=_start_worker)
    try:
        yield from pool.map(partial(_fill_cache, lexicon=lexicon), waiting, chunksize=8)
    finally:
        pool.shutdown(kill_workers=True)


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


def _fill_cache(utterance: Utterance, lexicon: Lexicon) -> None:
    prepare_or_skip(utterance, lexicon)
