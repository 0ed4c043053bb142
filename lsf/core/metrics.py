"""Scores of a trajectory, one for each part. Higher means more typical."""

import math
from collections.abc import Callable, Sequence

from torch import Tensor

from lsf.core import signals
from lsf.core.signals import Values
from lsf.core.trajectory import Trajectory

Metric = Callable[[Trajectory], Tensor]
Window = tuple[float, float]
WHOLE: Window = (0.0, 1.0)
NEAR_NOISE: Window = (0.0, 0.3)


def check_window(window: Window) -> None:
    if not 0 <= window[0] < window[1] <= 1:
        raise ValueError(f"the window must be two ascending times between 0 and 1, not {window}")


def prior(trajectory: Trajectory) -> Tensor:
    """log N(x(0); 0, I) per unit (Eq. 24)."""
    parts = trajectory.parts
    return -parts.sum(trajectory.path[-1].square() + math.log(2 * math.pi)) / 2 / parts.units


def rad(trajectory: Trajectory) -> Tensor:
    """-(|x(0)|² - D)² per unit (Eq. 25)."""
    parts = trajectory.parts
    return -(parts.sum(trajectory.path[-1].square()) - parts.size).square() / parts.units


def ll(trajectory: Trajectory, window: Window = WHOLE) -> Tensor:
    """log N(x(0); 0, I) - ∫ tr(K J K) dt, per unit (Eq. 21)."""
    assert trajectory.trace is not None, "the likelihood needs probes"
    divergence = trajectory.overlap(window) @ trajectory.trace
    return prior(trajectory) - divergence / trajectory.parts.units


def disp(trajectory: Trajectory, window: Window = WHOLE) -> Tensor:
    """Displacement over path length (Eq. 26). A part that does not move is straight."""
    time = trajectory.overlap(window)
    displacement = trajectory.parts.norm(time / trajectory.dt @ trajectory.moves.double())
    length = time @ trajectory.speed
    return (displacement / length).where(length != 0, 1.0)


def cos(trajectory: Trajectory, window: Window = WHOLE) -> Tensor:
    """The time average of cos(x(t) - x(0), x(1) - x(0)) (Eq. 27)."""
    return trajectory.overlap(window) @ trajectory.cosine / (window[1] - window[0])


def measure(
    trajectory: Trajectory, window: Window = NEAR_NOISE, extra: Sequence[Metric] = ()
) -> dict[str, Tensor]:
    """Every metric that the record allows, then the `extra` ones under their functions' names."""
    check_window(window)
    timed = (disp, cos) if trajectory.trace is None else (ll, disp, cos)
    scores = {metric.__name__: metric(trajectory) for metric in (prior, rad, *timed)}
    scores |= {f"{metric.__name__}_window": metric(trajectory, window) for metric in timed}
    if (responses := trajectory.responses) is not None:
        scores["rdd"] = -trajectory.dt @ signals.stretch(trajectory.parts, responses)
        scores["alpha"] = trajectory.dt @ signals.spatial_coherence(trajectory.parts, responses)
        scores["beta"] = trajectory.dt @ signals.temporal_consistency(trajectory.parts, responses)
    for metric in extra:
        if metric.__name__ in scores:
            raise ValueError(f"there is already a metric named {metric.__name__!r}")
        scores[metric.__name__] = apply_metric(metric, trajectory)
    return scores


def apply_metric(metric: Metric, trajectory: Trajectory) -> Tensor:
    values = metric(trajectory)
    if not isinstance(values, Tensor) or values.shape != (len(trajectory.parts),):
        raise ValueError(f"{metric.__name__} must return a tensor with one score for each part")
    return values.double()


def with_relative(given: dict[str, Values], null: dict[str, Values]) -> dict[str, Values]:
    """Add each metric's `_rel` form: with the condition minus without it."""
    return given | {f"{name}_rel": given[name] - null[name] for name in given}
