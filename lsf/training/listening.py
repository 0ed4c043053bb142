"""Training the listener to name each frame's phone, and to spell the phones as CTC does."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from datamodules.files import atomically
from lsf.flows.phone.framing import FRAME_RATE
from lsf.flows.phone.inventory import Inventory
from lsf.flows.phone.listener import Heard, Listener
from lsf.training.examples import Example, is_clean
from lsf.training.muon import Muon, warm_up_and_decay
from lsf.training.resuming import SAVED_EVERY

BATCH_FRAMES = 2400
FEWEST_STEPS = 20
LISTENER_RATE = 2e-3
SUBFRAMES = 4  # a frame's target is the share of these that each phone covers
KEPT_SILENCE = 12  # frames around the speech, in most examples
DROPPED_CHANNELS = 0.15
STRAY_SPIKE = 2.0  # the cost of spelling a phone away from its frames
SMOOTHING = 0.002


class Lesson(NamedTuple):
    raw: Tensor
    classes: Tensor  # (frames, SUBFRAMES); a phone that was not said well is unknown
    spelt: Tensor  # (phones,)


def lesson(example: Example, inventory: Inventory) -> Lesson:
    spoken = [segment for segment in example.segments if segment.spoken]
    spelt = [inventory.index(s.phone) if is_clean(s) else inventory.unknown for s in spoken]
    classes = np.full(len(example.raw) * SUBFRAMES, inventory.pause)
    for segment, own in zip(spoken, spelt):
        times = segment.start, segment.end
        first, last = (max(round(time * FRAME_RATE * SUBFRAMES), 0) for time in times)
        classes[first:last] = own
    by_frame = torch.from_numpy(classes).view(-1, SUBFRAMES)
    return Lesson(example.raw, by_frame, torch.tensor(spelt, dtype=torch.long))


def fit_listener(
    listener: Listener, lessons: Sequence[Lesson], epochs: int, checkpoint: Path | None = None
) -> None:
    """It saves to `checkpoint` as it goes, and resumes from there."""
    some = torch.cat([one.raw[::16] for one in lessons[:: len(lessons) // 2000 + 1]]).float()
    listener.mean.copy_(some.mean(0))
    listener.scale.copy_(some.std(0, correction=0) + 1e-3)
    pause = listener.classifier.out_features - 1
    batches = [batch for _ in range(epochs) for batch in _batches(lessons, pause)]
    batches *= -(-FEWEST_STEPS // len(batches))

    listener.requires_grad_()
    inner = [*listener.hidden.parameters(), *listener.context.parameters()]
    matrices = [weight for weight in inner if weight.ndim == 2]
    optimiser = Muon(listener.parameters(), matrices, LISTENER_RATE, decay=0.05)
    schedule = warm_up_and_decay(optimiser, len(batches))
    stateful = {"listener": listener, "optimiser": optimiser, "schedule": schedule}
    if checkpoint and checkpoint.exists():
        _restore(stateful, checkpoint)
    left = batches[schedule.last_epoch :]
    for batch in tqdm(left, "Training the listener", leave=False, delay=2, mininterval=5):
        with torch.enable_grad():
            _loss(listener, batch).backward()
        torch.nn.utils.clip_grad_norm_(listener.parameters(), 2.0)
        optimiser.step()
        listener.zero_grad()
        schedule.step()
        steps = schedule.last_epoch
        if checkpoint and (steps % SAVED_EVERY == 0 or steps == len(batches)):
            _keep(stateful, checkpoint)
    listener.requires_grad_(False)


def _keep(stateful: Mapping[str, Any], checkpoint: Path) -> None:
    states = {name: part.state_dict() for name, part in stateful.items()}
    with atomically(checkpoint) as scratch:
        torch.save(states | {"random": torch.get_rng_state()}, scratch)


def _restore(stateful: Mapping[str, Any], checkpoint: Path) -> None:
    states = torch.load(checkpoint, "cpu", weights_only=True)
    for name, part in stateful.items():
        part.load_state_dict(states[name])
    torch.set_rng_state(states["random"])


def _batches(lessons: Sequence[Lesson], pause: int) -> Iterator[list[Lesson]]:
    batch: list[Lesson] = []
    for i in torch.randperm(len(lessons)).tolist():
        batch.append(lessons[i] if torch.rand(()) < 0.25 else _without_silence(lessons[i], pause))
        if sum(len(one.raw) for one in batch) >= BATCH_FRAMES:
            yield batch
            batch = []
    if batch:
        yield batch


def _without_silence(whole: Lesson, pause: int) -> Lesson:
    speech = (whole.classes != pause).any(1).nonzero()
    if not len(speech):
        return whole
    kept = slice(max(int(speech[0]) - KEPT_SILENCE, 0), int(speech[-1]) + KEPT_SILENCE)
    return Lesson(whole.raw[kept], whole.classes[kept], whole.spelt)


def _loss(listener: Listener, batch: Sequence[Lesson]) -> Tensor:
    """The lessons lie end to end, each with its own channels dropped."""
    lengths = [len(one.raw) for one in batch]
    frames = listener.standardise(torch.cat([one.raw for one in batch]))
    for own in frames.split(lengths):
        own *= F.dropout(own.new_ones(own.shape[1]), DROPPED_CHANNELS)
    heard = listener(frames)
    classes = torch.cat([one.classes for one in batch]).to(frames.device)
    shares = F.one_hot(classes, heard.posteriors.shape[1] + 1).float().mean(1)
    named = (shares * _with_any_phone(heard.posteriors)).sum(1)
    loss = -(named + SMOOTHING * heard.posteriors.mean(1)).mean()
    if listener.speller is None:
        return loss
    return loss + 2 * _spelling_loss(heard, shares, batch) / len(frames)


def _with_any_phone(logs: Tensor) -> Tensor:
    """One more class, for a phone that is not known."""
    return torch.cat([logs, logs[:, :-1].logsumexp(1, keepdim=True)], 1)


def _spelling_loss(heard: Heard, shares: Tensor, batch: Sequence[Lesson]) -> Tensor:
    blank = heard.spelling.shape[1] - 1
    stray = shares == 0
    stray[:, blank] = False
    logs = _with_any_phone(heard.spelling) - STRAY_SPIKE * stray
    lengths = [len(one.raw) for one in batch]
    loss = F.ctc_loss(
        pad_sequence(list(logs.split(lengths))),
        torch.cat([one.spelt for one in batch]).to(logs.device),
        lengths,  # type: ignore[arg-type]
        [len(one.spelt) for one in batch],  # type: ignore[arg-type]
        blank,
        reduction="sum",
        zero_infinity=True,
    )
    # PyTorch adds exp(logs) to the gradient, which cancels only if each frame sums to 1.
    return loss - logs.exp().sum()
