"""The contrast with rival phones: does the flow denoise a segment better when told to expect another phone?"""

from collections.abc import Sequence

import torch
from torch import Tensor

from lsf.flows.phone_flow import CLASSES, PhoneFlow, PhoneSample, phone_classes
from lsf.rows import Packer, Row

RIVALS = 4
UNSPOKEN = -12.0  # the log odds of a phone whose word is missing
SHARPNESS = 0.25  # from denoising error to log odds
TURNS = 2  # every second phone is replaced at once, so that its neighbours stay as expected


def shortlist(sample: PhoneSample) -> Tensor:
    """(phones, 1 + rivals): the expected class, then the others that the frame classifier finds likeliest."""
    expected = phone_classes(sample.recording.segments)[:, None]
    posteriors = sample.posteriors.cpu()
    fit = torch.stack([posteriors[first:last].mean(0) for first, last in sample.spans.tolist()])
    return torch.cat([expected, fit.scatter(1, expected, -torch.inf).topk(RIVALS).indices], 1)


def candidate_errors(packer: Packer, samples: Sequence[PhoneSample], seed: int) -> tuple[Tensor, Tensor]:
    """The candidates for every phone of the samples, and the denoising error under each. All are masked."""
    flow, rows, lists, wanted = packer.flow, [], [shortlist(sample) for sample in samples], []
    assert isinstance(flow, PhoneFlow)
    slot = 0
    for sample, candidates in zip(samples, lists):
        phones = torch.arange(len(candidates))
        turns = [phones % TURNS == turn for turn in range(TURNS)]
        variants = [candidates[:, r].where(turn, candidates[:, 0]) for r in range(1, RIVALS + 1) for turn in turns]
        texts = flow.embed(flow.tokens(sample, torch.stack([candidates[:, 0], *variants])))
        slots = slot + torch.arange(len(texts) * len(phones)).view(len(texts), -1)
        rows += [Row(sample.features, text, sample.spans, own) for text, own in zip(texts, slots)]
        row = (TURNS * torch.arange(-1, RIVALS) + 1 + phones[:, None] % TURNS) * (torch.arange(RIVALS + 1) > 0)
        wanted.append(slots[row, phones[:, None]])
        slot += slots.numel()
    errors = packer.gather(rows, lambda one: {"error": one.denoising_error(seed)})["error"]
    return torch.cat(lists), errors[torch.cat(wanted)]


def contrast(packer: Packer, samples: Sequence[PhoneSample], seed: int) -> tuple[Tensor, list[str]]:
    """Each phone's log odds against its rivals, and the candidate that fits best."""
    candidates, errors = candidate_errors(packer, samples, seed)
    fit = -errors * SHARPNESS
    heard = candidates.gather(1, fit.argmax(1, keepdim=True))[:, 0]
    return fit[:, 0] - fit[:, 1:].logsumexp(1), [CLASSES[i] for i in heard.tolist()]
