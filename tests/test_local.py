"""Local probes, against the full Jacobian."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import lsf
from lsf.core.field import sway_grid
from lsf.core.method import Method
from lsf.core.parts import Parts
from lsf.core.probes import Probes
from lsf.core.whitening import whiten
from lsf.nn.dit import DiT
from lsf.nn.field import PackedField
from lsf.nn.focus import Focus
from lsf.nn.layout import Shape
from lsf.scoring.scorer import Scorer


@given(
    st.lists(st.sampled_from([1, 6, 17, 90]), min_size=1, max_size=4),
    st.sampled_from([None, 2]),
    st.integers(0, 999),
)
def test_a_focus_has_the_jacobian_of_a_network_whose_other_frames_are_detached(
    lengths, reach, seed
):
    torch.manual_seed(seed)
    dit = DiT(Shape(3, 2, 8, 3, 2, 1, kernel=3, groups=2, reach=reach)).requires_grad_(False)
    x, context, probe = torch.randn(3, sum(lengths), 3)
    chosen = torch.cat([torch.randperm(length) <= torch.randint(3, ()) ** 7 for length in lengths])[
        :, None
    ]
    field, x = PackedField(dit, context, torch.randn(len(x), 2), lengths), x.requires_grad_()
    velocity, repeat = Focus(field, chosen.nonzero()[:, 0])(x, 0.4)
    ours = repeat(x)
    torch.testing.assert_close(ours, velocity * chosen)

    def attend_to_constants(*qkv):
        own = (part.where(chosen[..., None], part.detach()) for part in qkv)
        return field.layout.attend(*own)

    theirs = field(x, 0.4, attend_to_constants)
    gradients = (torch.autograd.grad(v, x, probe * chosen)[0] for v in (ours, theirs))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("solver", ["euler", "euler_ideal", "rk4"])
def test_the_checks_remove_the_bias_of_a_wrong_local_jacobian(solver):
    def field(x, t):
        return 6 * t**2 * x

    def integral(probes):
        trajectory = whiten(
            field,
            torch.ones(1),
            Parts.from_masks(torch.tensor([[True]])),
            sway_grid(6),
            probes,
            solver,
        )
        return float(trajectory.dt @ trajectory.trace)

    local = Probes("a", 2, "local", local=lambda x, t: (field(x, t), lambda y: -t * y))
    found = torch.tensor([integral(replace(local, seed=seed)) for seed in range(200)])
    assert (
        abs(found.mean() - integral(Probes("a", noise="exact"))) < 3 * found.std() / 200**0.5 < 0.2
    )


def test_local_probes_find_the_exact_likelihood_and_change_no_other_score(mel_flow, recordings):
    start = recordings[0]
    clip = replace(start, samples=start.samples[: start.rate // 2], segments=start.segments[:2])
    method = Method(steps=6, context="per_segment", noise="exact")
    (exact,), (local,) = (
        Scorer(mel_flow, m)([clip]) for m in (method, replace(method, noise="local", probes=128))
    )
    assert local.metrics["ll"] == pytest.approx(exact.metrics["ll"], abs=0.4)
    assert local.metrics["cos_rel"] == pytest.approx(exact.metrics["cos_rel"], abs=1e-6)


def test_a_field_with_no_local_form_is_refused():
    with pytest.raises(ValueError, match="use rademacher"):
        lsf.diagnose(lambda x, t: x, torch.ones(1, 2), torch.tensor([[True, True]]), noise="local")
