"""The tuned DiT against stock f5-tts, on random weights saved as the released ones are."""

from dataclasses import replace

import pytest
import torch
from backbones import SMALL, TEN, V0, released, stock, ten_scores
from conftest import call
from safetensors.torch import save_file

import lsf
from datamodules.records import InputError, Recording, Segment
from lsf import Method, RunFolder, Sample, Scorer
from lsf.flows.f5 import inputs
from lsf.flows.f5.checkpoint import backbone_weights
from lsf.flows.f5.loading import f5_from_weights
from lsf.nn.field import PackedField

SPANS = [(2, 3), (5, 7)]
EXACT = Method(steps=3, context="per_segment", noise="exact")
UNET = {"dim": 128, "depth": 2, "heads": 2, "text_mask_padding": False, "pe_attn_head": 1}


def load_f5(checkpoint=None, architecture=None):
    return lsf.load_flow("f5", checkpoint, architecture)


def clip(frames, spans, text="a cat"):
    segments = tuple(
        Segment("AE", a / 93.75, b / 93.75, "cat", i, i) for i, (a, b) in enumerate(spans)
    )
    noise = torch.randn((frames - 1) * 256, generator=torch.Generator().manual_seed(frames))
    return Recording(str(frames), "", text, 0.2 * noise.numpy(), 24_000, segments)


def assert_near(ours, theirs, tolerance):
    assert (torch.as_tensor(ours) - theirs).abs().max() <= tolerance * theirs.abs().max() + 5e-7


def assert_parity(flow, backbone, oracle=ten_scores, method=EXACT, **options):
    recording = clip(12, SPANS)
    flow.freeze("fp32")
    (ours,) = Scorer(flow, method)([recording])
    tokens = inputs.tokenize(recording.text, flow.vocabulary)
    theirs = oracle(backbone, flow.features(recording), tokens, SPANS, steps=3, **options)
    for name in TEN:
        assert_near(ours.metrics[name], theirs[name], 1e-3 if name.endswith("_rel") else 1e-4)


@pytest.mark.parametrize(
    ("name", "architecture", "kind", "shape"),
    [
        ("f5", "F5TTS_v1_Base", "DiT", SMALL),
        ("f5", "F5TTS_Base", "DiT", SMALL | V0),
        ("e2", "E2TTS_Base", "UNetT", UNET),
    ],
)
def test_checkpoints_by_name_give_the_papers_ten_scores(tmp_path, name, architecture, kind, shape):
    backbone = stock(kind, **shape)
    torch.save({"ema_model_state_dict": released(backbone)}, tmp_path / f"{architecture}.pt")
    assert_parity(lsf.load_flow(name, tmp_path / f"{architecture}.pt"), backbone)


@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        ("DiT", SMALL | {"long_skip_connection": True}),
        ("MMDiT", {"dim": 64, "depth": 2, "heads": 1}),
    ],
)
def test_any_stock_backbone_gives_the_papers_ten_scores(kind, shape):
    backbone = stock(kind, **shape)
    assert_parity(lsf.StockFlow(backbone), backbone)


def test_both_paths_match_the_reference(reference, checkpoint):
    assert_parity(load_f5(checkpoint), stock(**SMALL), reference.score, noise="exact")
    unet = stock("UNetT", **UNET)
    assert_parity(lsf.StockFlow(unet), unet, reference.score, noise="exact")


@pytest.mark.parametrize(
    ("settings", "masks"),
    [({"context": "unmasked"}, [(0, 0), (0, 0)]), ({"widen": True}, [(2, 4), (5, 7)])],
)
def test_the_named_masks(checkpoint, settings, masks):
    method = replace(EXACT, **settings)
    assert_parity(load_f5(checkpoint), stock(**SMALL), method=method, masks=masks)


def test_shared_context_masks_one_unbroken_span(checkpoint):
    method = replace(EXACT, context="shared")
    (ours,) = Scorer(flow := load_f5(checkpoint), method)([recording := clip(12, SPANS)])
    given = flow.features(recording), inputs.tokenize(recording.text, flow.vocabulary), SPANS
    theirs = ten_scores(stock(**SMALL), *given, steps=3, masks=[(2, 7)] * 2)
    assert_near(ours.metrics["cos"], theirs["cos"], 1e-4)


def test_the_bigvgan_checkpoint_gets_its_own_mel(tmp_path):
    from f5_tts.model.modules import MelSpec

    (folder := tmp_path / "F5TTS_Base_bigvgan").mkdir()
    torch.save({"ema_model_state_dict": released(stock(**SMALL | V0))}, folder / "model_1250000.pt")
    flow = load_f5(folder / "model_1250000.pt")
    recording = clip(30, SPANS)
    theirs = MelSpec(mel_spec_type="bigvgan")(torch.from_numpy(recording.samples)[None])[0].T
    torch.testing.assert_close(flow.features(recording), theirs, atol=1e-3, rtol=0)
    assert not flow.v1
    with pytest.raises(InputError, match="look alike"):
        load_f5((folder / "model_1250000.pt").rename(tmp_path / "model_1250000.pt"))


def test_e2_asks_the_hub_for_its_own_weights(tmp_path, monkeypatch):
    asked = []
    save_file(released(stock("UNetT", **UNET)), path := tmp_path / "model_1200000.safetensors")
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *a, **_: asked.append(a) or path)
    call("predict", "--model.flow=e2", "--data.limit=2", "--out", tmp_path / "run")
    assert asked == [("SWivid/E2-TTS", "E2TTS_Base/model_1200000.safetensors")]
    assert RunFolder(tmp_path / "run").summary().flow.startswith("E2TTS_Base")


def test_velocity_matches_stock_at_base_size():
    dit = stock(dim=1024, depth=22, heads=16, text_dim=512, conv_layers=4, ff_mult=2)
    flow = f5_from_weights(backbone_weights(released(dit)), inputs.read_vocabulary(), v1=True)
    flow.freeze("fp32")
    x, context = torch.randn(2, 40, 100)
    tokens = inputs.tokenize("a cat", flow.vocabulary)
    for given in (True, False):
        text = flow.condition(Sample(clip(40, []), x, torch.empty(0)), given)
        theirs = dit(x[None], context[None], tokens[None], torch.tensor(0.37), drop_text=not given)
        assert_near(PackedField(flow.dit, context, text, [40])(x, 0.37), theirs[0], 1e-4)


def test_mel_and_tokens_match_stock():
    from f5_tts.model.modules import MelSpec
    from f5_tts.model.utils import convert_char_to_pinyin, list_str_to_idx

    vocabulary = inputs.read_vocabulary()
    samples = torch.randn(9000) / 5
    theirs = MelSpec()(samples[None])[0].T
    torch.testing.assert_close(inputs.vocos_mel(samples), theirs, atol=1e-4, rtol=0)
    for text in (
        "The cat's well-known mat.",
        "Hello,world; 1,000 “naïve” cats’ toys?",
        "it is 3.5% (or so)",
        "你好, world",
    ):
        theirs = list_str_to_idx(convert_char_to_pinyin([text.lower()]), vocabulary)[0]
        assert inputs.tokenize(text, vocabulary).tolist() == theirs.tolist()


def test_quiet_audio_is_raised_and_overlong_text_refused(checkpoint):
    flow, loud = load_f5(checkpoint), clip(20, [(2, 5)])
    quiet, quieter = (
        flow.sample(replace(loud, samples=loud.samples / n)).features for n in (4, 40)
    )
    torch.testing.assert_close(quiet, quieter, atol=1e-3, rtol=0)
    with pytest.raises(InputError, match="too long"):
        flow.sample(replace(loud, text="cat " * 10))


@pytest.mark.parametrize("noise", ["rademacher", "local"])
@pytest.mark.parametrize("context", ["per_segment", "interleaved", "shared"])
def test_batch_and_order_change_nothing(checkpoint, context, noise):
    flow, method = (
        load_f5(checkpoint),
        Method(steps=5, context=context, stride=2, noise=noise, denoise=True),
    )
    clips = [
        clip(30, [(1, 4), (4, 9), (12, 13)]),
        clip(17, [(3, 8)], "the mat"),
        clip(22, [(0, 5), (9, 22)]),
    ]
    together = Scorer(flow, method)(clips[::-1])[::-1]
    for one, batched in zip(clips, together):
        (alone,) = Scorer(flow, method, frames=1)([one])
        for name, values in alone.metrics.items():
            scale = abs(alone.metrics[name.removesuffix("_rel")]).max()
            assert batched.metrics[name] == pytest.approx(values, abs=1e-4 * max(scale, 1)), name


@pytest.mark.parametrize("noise", ["rademacher", "local"])
def test_recomputing_a_long_rows_activations_changes_nothing(checkpoint, monkeypatch, noise):
    scorer, clips = (
        Scorer(load_f5(checkpoint), Method(probes=2, noise=noise)),
        [clip(30, [(1, 4), (4, 9)])],
    )
    (kept,) = scorer(clips)
    monkeypatch.setattr("lsf.nn.dit.CPU_FRAMES", 10)
    assert scorer(clips)[0].signals["trace"] == pytest.approx(kept.signals["trace"])


def test_a_pass_that_runs_out_of_memory_is_split(checkpoint, monkeypatch):
    flow, method, clips = (
        load_f5(checkpoint),
        Method(steps=2, context="per_segment"),
        [clip(30, [(1, 4), (4, 9)])],
    )
    (expected,) = Scorer(flow, method)(clips)
    measure = Scorer._measure

    def cramped(self, one, probes):
        if len(one.rows) > 1:
            raise torch.OutOfMemoryError
        return measure(self, one, probes)

    monkeypatch.setattr(Scorer, "_measure", cramped)
    assert Scorer(flow, method)(clips)[0].metrics["ll"] == pytest.approx(
        expected.metrics["ll"], rel=1e-5
    )


@pytest.mark.parametrize(
    ("device", "precision", "compiled", "tolerance"),
    [
        pytest.param("cpu", "fp32", True, 1e-3, marks=pytest.mark.slow),
        ("cpu", "bf16", False, 0.02),
        ("cpu", "int8", False, 0.05),
        pytest.param("cuda", "fp32", False, 1e-3, marks=pytest.mark.cuda),
        pytest.param("cuda", "fp16", True, 0.01, marks=pytest.mark.cuda),
    ],
)
@pytest.mark.parametrize("noise", ["rademacher", "local"])
def test_other_arithmetic_stays_near_fp32(
    checkpoint, device, precision, compiled, tolerance, noise
):
    method, clips = (
        Method(4, probes=2, noise=noise, directions=int(not compiled)),
        [clip(30, [(1, 4), (4, 9)])],
    )
    (expected,), flow = Scorer(load_f5(checkpoint), method)(clips), load_f5(checkpoint).to(device)
    flow.freeze(precision, compiled)
    (found,) = Scorer(flow, method)(clips)
    for name in expected.signals:
        assert abs(found.signals[name] - expected.signals[name]).max() < tolerance * max(
            abs(expected.signals[name]).max(), 5
        ), name


def test_packed_fp32_products_and_their_derivatives_are_exact():
    from lsf.nn.products import PackedLinear, _packed

    plain, x, e = (
        torch.nn.Linear(24, 24).requires_grad_(False),
        torch.randn(5, 24),
        torch.randn(5, 24),
    )
    packed = PackedLinear(plain.weight, plain.bias, _packed)
    torch.testing.assert_close(
        torch.func.jvp(packed, (x,), (e,)), torch.func.jvp(plain, (x,), (e,))
    )
    torch.testing.assert_close(torch.func.vjp(packed, x)[1](e), torch.func.vjp(plain, x)[1](e))


def test_a_known_trace_comes_through_trainer_predict(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr("lsf.nn.dit.DiT.forward", lambda self, x, *_: 0.25 * x)
    call(
        "predict",
        "--model.flow=f5",
        f"--model.checkpoint={checkpoint}",
        "--data.limit=2",
        "--out",
        tmp_path,
    )
    rows = RunFolder(tmp_path).table().to_pydict()
    assert [prior - ll for prior, ll in zip(rows["prior"], rows["ll"])] == pytest.approx(
        [25] * len(rows["ll"])
    )


def test_unusable_checkpoints_are_named(checkpoint, tmp_path, monkeypatch):
    (tmp_path / "mine.safetensors").symlink_to(checkpoint)
    with pytest.raises(InputError, match=r"--model\.architecture"):
        load_f5(tmp_path / "mine.safetensors")
    save_file(released(stock(**SMALL, long_skip_connection=True)), tmp_path / "skip.safetensors")
    with pytest.raises(InputError, match="long_skip"):
        load_f5(tmp_path / "skip.safetensors", "F5TTS_v1_Base")
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *_, **__: (tmp_path / "refused").read_text()
    )
    with pytest.raises(InputError, match=r"huggingface\.co/SWivid/F5-TTS"):
        load_f5()


def test_packed_bf16_layers_carry_probes_and_responses(checkpoint, monkeypatch):
    """The layers that a CPU with bf16 gets, around a plain kernel that any CPU can run."""
    method, clips = Method(steps=2, directions=1), [clip(30, [(1, 4), (4, 9)])]
    (expected,), flow = Scorer(load_f5(checkpoint), method)(clips), load_f5(checkpoint)
    monkeypatch.setattr("lsf.nn.products.WIDE", 1)
    monkeypatch.setattr("lsf.nn.dit.WIDE", 1)
    monkeypatch.setattr("lsf.nn.products._prefers_onednn", lambda precision: True)
    monkeypatch.setattr(
        "lsf.nn.products._packed",
        lambda weight: lambda x, bias: torch.nn.functional.linear(x.to(weight.dtype), weight, bias),
    )
    flow.freeze("bf16")
    (found,) = Scorer(flow, method)(clips)
    for name in ("ll", "rdd", "cos"):
        assert found.metrics[name] == pytest.approx(expected.metrics[name], rel=0.01)
