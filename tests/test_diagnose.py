"""`lsf.diagnose` on data and models as researchers have them."""

import re

import pytest
import torch
from conftest import ROOT
from torch.utils._python_dispatch import TorchDispatchMode

import lsf

torch.manual_seed(0)
MIXING = torch.randn(3, 3)


def mixed(x, t):
    """On (samples, frames, 3), coupling neighbouring frames."""
    return torch.tanh(x @ MIXING.to(x) + t * x.roll(1, 1))


def flatten(x, t):
    """On channel-first data: each unit responds with the same vector as every other."""
    return x.mean(tuple(range(2, x.ndim)), keepdim=True).expand_as(x)


@pytest.mark.parametrize("options", [{"unit": 4}, {"channel_dim": 0}])
@pytest.mark.parametrize("shape", [(4, 12), (4, 4), (4, 8, 8), (4, 4, 4)])
def test_a_unit_is_a_frame_or_pixel_of_channel_first_data(shape, options):
    parts = lsf.patches(shape, 3) if len(shape) == 3 else lsf.spans(shape, [(0, 3)], dim=1)
    x = torch.randn(2, *shape)
    found = lsf.diagnose(flatten, x, parts[:1], steps=2, directions=8, noise="gaussian", **options)
    torch.testing.assert_close(found.scores["alpha"], torch.ones(2, 1).double())
    assert torch.equal(found.heat_map("ll")[0].isfinite(), parts[0])


def test_the_order_of_dimensions_changes_no_score():
    x, ranges = torch.randn(2, 7, 3), [(0, 2), (2, 7)]
    options = {"steps": 3, "directions": 1, "unit": 3}
    last = lsf.diagnose(mixed, x, lsf.spans((7, 3), ranges), **options)
    first = lsf.diagnose(
        lambda y, t: mixed(y.mT, t).mT, x.mT, lsf.spans((3, 7), ranges, 1), **options
    )
    torch.testing.assert_close(
        (first.scores, first.heat_map("ll").mT), (last.scores, last.heat_map("ll"))
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"unit": 3}, "give channel_dim"),
        ({"noise": "Gaussian"}, "noise must be one of"),
        ({"solver": "Euler"}, "solver must be one of"),
        ({"conditions": torch.zeros(5)}, "one entry for each"),
    ],
)
def test_what_is_unclear_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        lsf.diagnose(mixed, torch.randn(2, 3, 3), lsf.spans((3, 3), [(0, 3)]), **options)


def test_a_bf16_model_gets_its_dtype_while_time_and_state_stay_precise():
    def model(x, t):
        assert (x.dtype, t.dtype) == (torch.bfloat16, torch.float32)
        return 0.3 * mixed(x, t)

    x, parts = torch.randn(20, 9, 3).bfloat16(), lsf.spans((9, 3), [(0, 9)])
    half = lsf.diagnose(model, x, parts).scores["cos"]
    full = lsf.diagnose(lambda y, t: 0.3 * mixed(y, t), x.float(), parts).scores["cos"]
    assert (half - full).abs().max() < full.std() / 10


def test_samples_with_their_own_lengths_parts_and_conditions_score_as_they_do_alone():
    sizes = []

    def model(x, t, condition):
        sizes.append(len(x))
        return mixed(x, t) * condition["gain"][:, None, None]

    lengths = [5, 8, 5, 5]
    x, gains = [torch.randn(n, 3) for n in lengths], torch.arange(1.0, 5)
    parts = [lsf.spans((n, 3), [(i, i + 2) for i in range(n // 2)]) for n in lengths]
    options = {"steps": 2, "unit": 3, "conditions": {"gain": gains}, "batch_size": 2}
    found = lsf.diagnose(model, x, parts, null=lambda y, t, _: mixed(y, t), **options)
    assert max(sizes) == 2 and found.scores["ll"][0, 2:].isnan().all()
    for i, gain in enumerate(gains):
        alone = lsf.diagnose(
            lambda y, t, gain=gain: gain * mixed(y, t),
            x[i][None],
            parts[i],
            null=mixed,
            steps=2,
            unit=3,
        )
        own = {name: values[i : i + 1, : len(parts[i])] for name, values in found.scores.items()}
        torch.testing.assert_close(own, alone.scores, atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(
            found.heat_maps("ll")[i], alone.heat_map("ll")[0], equal_nan=True, atol=1e-4, rtol=0
        )


class Largest(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **(options or {}))
        self.elements = max(self.elements, result.numel() if torch.is_tensor(result) else 0)
        return result


def test_a_heat_map_needs_memory_like_the_images():
    x = torch.randn(1, 3, 256, 256)
    found = lsf.diagnose(lambda y, t: y, x, lsf.patches(x.shape[1:], 8), steps=1, probes=0)
    with Largest() as largest:
        heat = found.heat_map("prior")
    assert (
        largest.elements == x.numel()
        and (heat[0, :, :8, 8:16] == found.scores["prior"][0, 1]).all()
    )


def test_the_manuals_diffusers_recipe_on_stable_diffusion_3():
    from diffusers import FlowMatchEulerDiscreteScheduler, SD3Transformer2DModel

    sizes = {"attention_head_dim": 8, "num_attention_heads": 2, "caption_projection_dim": 16}
    sizes |= {"joint_attention_dim": 6, "pooled_projection_dim": 5, "sample_size": 8}
    transformer = SD3Transformer2DModel(num_layers=2, in_channels=4, out_channels=4, **sizes).eval()
    names = {
        "lsf": lsf,
        "torch": torch,
        "transformer": transformer,
        "latents": torch.randn(3, 4, 8, 8),
    }
    names |= {"prompt_embeds": torch.randn(3, 2, 6), "pooled_embeds": torch.randn(3, 5)}
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/diagnose.md").read_text(), re.S)
    exec(blocks[0], {})
    exec(blocks[1], names)

    # diffusers' own sampler, from the latent that lsf found, must lead back to the data.
    ends = []
    options = {"conditions": names["prompts"], "noise_time": 1, "data_time": 0, "sway": 0}

    def latent(trajectory):
        ends.append(trajectory.path[-1].view(3, 4, 8, 8))
        return trajectory.speed[0]

    whole = lsf.patches((4, 8, 8), 8)
    lsf.diagnose(names["velocity"], names["latents"], whole, probes=0, metrics=[latent], **options)
    scheduler, x = FlowMatchEulerDiscreteScheduler(), ends[0]
    scheduler.set_timesteps(32)
    for time in scheduler.timesteps:
        velocity = transformer(x, timestep=time.expand(3), **names["prompts"]).sample
        x = scheduler.step(velocity.detach(), time, x).prev_sample
    assert (x - names["latents"]).norm() < 0.1 * (ends[0] - names["latents"]).norm()
    assert names["result"].heat_map("ll_rel").isfinite().all()
