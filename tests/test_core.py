"""The core against closed forms and full Jacobians."""

import math
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import lsf
from lsf.core.field import sway_grid
from lsf.core.parts import Parts
from lsf.core.probes import Probes, Responder
from lsf.core.signals import signals
from lsf.core.traces import TraceEstimator
from lsf.core.whitening import whiten

MEAN, STD = (
    torch.linspace(-1, 2, 12).view(4, 3).double(),
    torch.linspace(0.4, 2, 12).view(4, 3).double(),
)
MASKS = lsf.spans((4, 3), [(0, 1), (1, 4), (0, 2)])
X = torch.randn(5, 4, 3, generator=torch.Generator().manual_seed(0)).double()
WEIGHTS = torch.randn(12, 12, generator=torch.Generator().manual_seed(1)).double() / 3


def gaussian(x, t, mean=MEAN):
    """The exact flow-matching velocity towards N(mean, STD²)."""
    return mean + (t * STD**2 - (1 - t)) / (t**2 * STD**2 + (1 - t) ** 2) * (x - t * mean)


def coupled(x, t):
    return torch.tanh(x.flatten(-2) @ WEIGHTS * (1 + t)).view_as(x)


def jacobian(x, t):
    return torch.func.jacrev(lambda y: coupled(y, t))(x).view(12, 12)


def read_trace(parts, probes, field, x, t):
    estimator = TraceEstimator(parts, probes, [1.0])
    estimator(field, x, t)
    return estimator.traces()[0]


def exact_ll():
    return torch.einsum(
        "nij,pij->np", torch.distributions.Normal(MEAN, STD).log_prob(X), MASKS.double()
    ) / MASKS.sum((1, 2))


def test_scores_of_a_gaussian_flow_match_the_closed_form():
    found = lsf.diagnose(gaussian, X, MASKS, solver="rk4", steps=64, unit=3).scores
    radius = torch.einsum("nij,pij->np", ((X - MEAN) / STD) ** 2, MASKS.double())
    size = MASKS.sum((1, 2))
    torch.testing.assert_close(found["ll"], 3 * exact_ll(), atol=1e-4, rtol=0)
    torch.testing.assert_close(
        found["prior"], -(radius + size * math.log(2 * math.pi)) / 2 / (size / 3), atol=1e-4, rtol=0
    )
    torch.testing.assert_close(
        found["rad"], -((radius - size) ** 2) / (size / 3), atol=0, rtol=1e-4
    )


@pytest.mark.parametrize(("solver", "order"), [("euler", 1), ("midpoint", 2), ("rk4", 4)])
def test_solvers_converge_at_their_order(solver, order):
    errors = [
        (
            lsf.diagnose(gaussian, X, MASKS, solver=solver, steps=n, sway=0).scores["ll"]
            - exact_ll()
        ).norm()
        for n in (32, 64)
    ]
    assert math.log2(errors[0] / errors[1]) > order - 0.2


def test_ideal_ends_are_those_of_the_exact_flow():
    """The Gaussian flow is flow matching's optimum, so the three passes left out change nothing."""
    ideal, plain = (
        lsf.diagnose(gaussian, X, MASKS, steps=4, solver=name) for name in ("euler_ideal", "euler")
    )
    torch.testing.assert_close((ideal.scores, ideal.signals), (plain.scores, plain.signals))
    with pytest.raises(ValueError, match="at least 2 steps"):
        lsf.diagnose(gaussian, X, MASKS, steps=1, solver="euler_ideal")


def test_a_straight_path_scores_one_in_every_window():
    found = lsf.diagnose(
        lambda x, t: MEAN.expand_as(x), X, MASKS, probes=0, window=(0.1, 0.45)
    ).scores
    assert "ll" not in found
    for name in ("cos", "disp", "cos_window", "disp_window"):
        torch.testing.assert_close(found[name], torch.ones(5, 3).double())


def test_windows_cover_only_their_times():
    def turning(x, t):
        return (MEAN if t > 0.5 else STD).expand_as(x) + 0 * x

    found = lsf.diagnose(turning, X, MASKS, steps=8, sway=0, window=(0, 0.5)).scores
    assert (found["disp"] < 0.99).all()
    torch.testing.assert_close(found["disp_window"], torch.ones(5, 3).double())
    found = lsf.diagnose(lambda x, t: 2 * x, X, MASKS, window=(0.2, 0.3)).scores
    torch.testing.assert_close(found["ll_window"], found["prior"] - 0.2)


@given(st.integers(0, 10_000))
def test_the_exact_trace_of_any_sub_space_matches_the_full_jacobian(seed):
    masks = torch.rand(3, 4, 3, generator=torch.Generator().manual_seed(seed)) < 0.5
    masks[:, seed % 4, 0] = True
    trace = read_trace(Parts.from_masks(masks), Probes("abc", noise="exact"), coupled, X[0], 0.3)
    torch.testing.assert_close(trace, masks.flatten(1).double() @ jacobian(X[0], 0.3).diag())


@pytest.mark.parametrize("noise", ["rademacher", "gaussian"])
def test_probes_are_unbiased_when_parts_share_a_pass(noise):
    trace = read_trace(Parts.from_masks(MASKS, 3), Probes("abc", 3000, noise), coupled, X[0], 0.3)
    torch.testing.assert_close(
        trace, MASKS.flatten(1).double() @ jacobian(X[0], 0.3).diag(), atol=0.2, rtol=0
    )


def test_a_cycle_of_probes_cancels_neighbouring_terms():
    def blur(x, t):
        return 2 * x + x.roll(1, 0) + x.roll(1, 1)

    parts = Parts.from_masks(torch.ones(1, 4, 6, dtype=torch.bool), 6)
    assert read_trace(parts, Probes("a", 4), blur, torch.zeros(4, 6), 0.0).item() == 48


def test_responses_alpha_and_beta_match_the_full_jacobian():
    parts, probes, times = Parts.from_masks(MASKS, 3), Probes("abc", 0, directions=2), sway_grid(3)
    found = signals(whiten(coupled, X[0], parts, times, probes))
    states = whiten(
        coupled, X[0], Parts.from_masks(torch.ones(1, 4, 3, dtype=torch.bool)), times
    ).path.view(-1, 4, 3)
    directions = Responder(parts, probes).directions.double()
    for part, mask in enumerate(MASKS.flatten(1)):
        own = directions[:, parts.owner == part]
        pushed = torch.stack([own @ jacobian(x, t)[mask][:, mask].T for x, t in zip(states, times)])
        frames = pushed[1:].unflatten(-1, (-1, 3))
        alpha = (
            torch.cosine_similarity(frames[:, :, 1:], frames[:, :, :-1], dim=-1)
            .mean((1, 2))
            .nan_to_num(0)
        )
        torch.testing.assert_close(found["alpha"][:, part], alpha)
        torch.testing.assert_close(
            found["beta"][:, part], torch.cosine_similarity(pushed[1:], pushed[:-1], dim=-1).mean(1)
        )
        torch.testing.assert_close(found["rdd"][:, part], pushed[1:].square().mean((1, 2)).sqrt())


def test_conditions_share_probes_and_samples_ignore_their_batch():
    together = lsf.diagnose(coupled, X, MASKS, null=coupled, steps=4).scores
    assert not together["ll_rel"].any() and not together["denoise"].any()
    torch.testing.assert_close(
        lsf.diagnose(coupled, X[3:], MASKS, steps=4).scores["ll"], together["ll"][3:]
    )


def test_the_denoising_contrast_prefers_the_true_condition():
    found = lsf.diagnose(
        gaussian, MEAN[None], MASKS, null=lambda x, t: gaussian(x, t, MEAN + 5), probes=0, steps=2
    )
    assert (found.scores["denoise"] > 1).all()


def test_diffusers_style_time_gives_the_same_scores():
    ours = lsf.diagnose(coupled, X, MASKS, steps=6).scores
    theirs = lsf.diagnose(
        lambda x, s: -coupled(x, 1 - s), X, MASKS, steps=6, noise_time=1, data_time=0
    ).scores
    torch.testing.assert_close(ours, theirs)


def test_a_flow_matching_model_gets_that_librarys_likelihood():
    from flow_matching.solver import ODESolver
    from flow_matching.utils import ModelWrapper

    model, x = ModelWrapper(lambda x, t: coupled(x.view(-1, 4, 3), t).flatten(1)), X.flatten(1)
    prior = torch.distributions.Independent(
        torch.distributions.Normal(torch.zeros(12), 1), 1
    ).log_prob
    _, theirs = ODESolver(model).compute_likelihood(
        x, prior, 1 / 16, "midpoint", exact_divergence=True
    )
    ours = lsf.diagnose(
        model,
        x,
        lsf.spans((12,), [(0, 12)]),
        steps=16,
        sway=0,
        solver="midpoint",
        noise="exact",
        unit=12,
    )
    torch.testing.assert_close(ours.scores["ll"][:, 0], theirs.double(), atol=1e-4, rtol=0)


def test_a_trace_that_would_silently_be_zero_is_an_error():
    with torch.inference_mode(), pytest.raises(RuntimeError, match="inference mode"):
        lsf.diagnose(coupled, X, MASKS)
    with pytest.raises(ValueError, match="no gradient"):
        lsf.diagnose(torch.no_grad()(coupled), X, MASKS)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 5))
def test_patches_tile_the_image(height, width, size):
    assert (lsf.patches((2, height, width), size).sum(0) == 1).all()


@given(st.integers(1, 200), st.floats(-1, 1.75))
def test_grids_descend_from_data_to_noise(steps, sway):
    grid = torch.tensor(sway_grid(steps, sway), dtype=torch.float64)
    assert (grid[0], grid[-1], len(grid)) == (1, 0, steps + 1) and (grid.diff() < 0).all()


def test_the_api_imports_no_speech_packages():
    code = "import lsf, sys; lsf.diagnose;"
    code += "print({'datamodules', 'lightning', 'soundfile'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
