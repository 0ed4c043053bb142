"""`lsf score` with the bundled `whisper` flow, whose encoder comes from the hub."""

import json

import numpy as np
import pytest
import soundfile
from conftest import call, shell

import lsf
from datamodules.corpora import SAMPLE
from lsf.runs.folder import RunFolder

CAT, KIT, TEXT = (
    SAMPLE.with_name("cat.flac"),
    SAMPLE.with_name("cat_as_kit.flac"),
    "The cat sat on the mat.",
)


def flagged(assessment):
    return [(phone.word, phone.phone, phone.heard) for phone in assessment if phone.mispronounced]


def test_the_changed_phone_is_found_and_named(assess):
    assert flagged(assess(CAT, TEXT)) == []
    assert flagged(assess(KIT, TEXT)) == [("cat", "AE", "IH")]
    lowest, *others = sorted(phone.score for phone in assess(KIT, TEXT))
    assert lowest < 10 and min(others) > 80
    assert flagged(assess(KIT, TEXT, "DH AH | K IH T | S AE T | AA N | DH AH | M AE T")) == []


def test_the_command_prints_what_python_returns(assess):
    result = shell("score", KIT, TEXT, "--json")
    assert result.returncode == 0 and not result.stderr
    phones = json.loads(result.stdout)["phones"]
    assert [p["score"] for p in phones] == pytest.approx(
        [p.score for p in assess(KIT, TEXT)], abs=0.11
    )
    assert (phones[3]["ipa"], phones[3]["mispronounced"]) == ("æ", True) and min(
        phones, key=lambda p: p["score"]
    ) is phones[3]


def test_a_higher_false_alarm_rate_flags_more(assess):
    assert len(flagged(lsf.score(KIT, TEXT, false_alarms=0.5))) > len(flagged(assess(KIT, TEXT)))


def test_a_recording_cut_off_halfway(assess, tmp_path):
    samples, rate = soundfile.read(CAT)
    soundfile.write(
        tmp_path / "half.wav", samples[: round(assess(CAT, TEXT).phones[8].start * rate)], rate
    )
    phones = assess(tmp_path / "half.wav", TEXT).phones
    assert all(p.mispronounced for p in phones[8:]) and not any(p.mispronounced for p in phones[:5])
    assert (phones[-1].spoken, phones[-1].score, phones[-1].heard) == (False, 0, None)


def test_wrong_text_noise_and_silence_never_pass(assess, tmp_path):
    soundfile.write(
        tmp_path / "noise.wav", np.random.default_rng(0).normal(0, 0.02, 32_000), 16_000
    )
    soundfile.write(tmp_path / "silence.wav", np.zeros(32_000), 16_000)
    for audio, text in (
        (CAT, "Yellow birds fly home"),
        (tmp_path / "noise.wav", TEXT),
        (tmp_path / "silence.wav", TEXT),
    ):
        with pytest.raises(lsf.InputError, match=r"not found|silent"):
            assess(audio, text)


@pytest.mark.parametrize("options", [{}, {"false_alarms": 0.4}, {"flow": "wav2vec2"}])
def test_a_phone_is_flagged_exactly_under_50_and_its_word_looks_no_better(options):
    found = lsf.score(KIT, TEXT, **options)
    assert all(phone.mispronounced == (phone.score < 50) for phone in found)
    assert found.words[1]["score"] <= found.phones[3].score < 50


def test_errors_have_no_traceback():
    result = shell("score", CAT, "...", "--flow", "mel")
    assert (result.returncode, result.stderr.strip()) == (
        1,
        f"lsf score: {CAT}: the transcript is empty",
    )


def test_a_run_with_baselines_and_every_signal(tmp_path):
    call(
        "predict",
        "--model.flow=wav2vec2",
        "--model.baselines=true",
        "--model.directions=1",
        "--data.limit=2",
        "--out",
        tmp_path,
    )
    metrics = RunFolder(tmp_path).summary().metrics
    assert all(
        metrics[name].auroc_pooled > 0.9 for name in ("score", "rival", "denoise", "gop_ctc_sf")
    )
    assert all(metrics[name].not_finite == 0 for name in ("gop_gmm", "alpha_rel", "beta", "rdd"))
