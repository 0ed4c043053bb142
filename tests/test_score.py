"""`lsf score` with the bundled flows, whose encoders come from the hub."""

import json

import numpy as np
import pytest
import soundfile
from conftest import call, shell

import lsf
from datamodules.corpora import SAMPLE
from lsf.runs.folder import RunFolder

CAT = SAMPLE.with_name("cat.flac")
CAT_TEXT = "The cat sat on the mat."
PAN = SAMPLE.with_name("fan.flac")  # which says "pan"
FAN_TEXT = "The fan fell off the black shelf."


def flagged(assessment):
    return [(phone.word, phone.phone, phone.heard) for phone in assessment if phone.mispronounced]


def test_the_changed_phone_is_found_and_named(assess):
    assert flagged(assess(CAT, CAT_TEXT)) == []
    assert flagged(assess(PAN, FAN_TEXT)) == [("fan", "F", "P")]
    lowest, *others = sorted(phone.score for phone in assess(PAN, FAN_TEXT))
    assert lowest < 10 and min(others) > 75
    as_said = "DH AH | P AE N | F EH L | AO F | DH AH | B L AE K | SH EH L F"
    assert flagged(assess(PAN, FAN_TEXT, as_said)) == []


def test_the_command_prints_what_python_returns(assess):
    result = shell("score", PAN, FAN_TEXT, "--json")
    assert result.returncode == 0 and not result.stderr
    assert json.loads(result.stdout) == json.loads(json.dumps(assess(PAN, FAN_TEXT).to_dict()))


def test_a_higher_false_alarm_rate_flags_more(assess):
    strict = lsf.score(PAN, FAN_TEXT, false_alarms=0.5)
    assert len(flagged(strict)) > len(flagged(assess(PAN, FAN_TEXT)))


def test_a_recording_cut_off_halfway(assess):
    samples, rate = soundfile.read(CAT)
    half = samples[: round(assess(CAT, CAT_TEXT).phones[8].start * rate)]
    phones = assess(half, CAT_TEXT, rate=rate).phones
    assert [phone.mispronounced for phone in phones] == [False] * 8 + [True] * 7
    assert (phones[-1].spoken, phones[-1].score, phones[-1].heard) == (False, 0, None)


def test_wrong_text_noise_and_silence_never_pass(assess):
    noise = np.random.default_rng(0).normal(0, 0.02, 32_000)
    for audio, text in ((CAT, "Yellow birds fly home"), (noise, CAT_TEXT), (0 * noise, CAT_TEXT)):
        with pytest.raises(lsf.InputError, match=r"not found|silent"):
            assess(audio, text, rate=16_000)


@pytest.mark.parametrize("options", [{}, {"false_alarms": 0.4}, {"flow": "wav2vec2"}])
def test_a_phone_is_flagged_exactly_under_50_and_its_word_looks_no_better(options):
    found = lsf.score(PAN, FAN_TEXT, **options)
    assert all(phone.mispronounced == (phone.score < 50) for phone in found)
    assert found.words[1]["score"] <= found.phones[2].score < 50


def test_errors_have_no_traceback():
    result = shell("score", CAT, "...", "--flow", "mel")
    assert result.returncode == 1
    assert result.stderr.strip() == f"lsf score: {CAT}: the transcript is empty"


def test_a_run_with_baselines_and_every_signal(tmp_path):
    options = "--model.flow=wav2vec2", "--model.baselines=true", "--model.directions=1"
    call("predict", *options, "--data.limit=2", "--out", tmp_path)
    metrics = RunFolder(tmp_path).summary().metrics
    assert all(metrics[n].auroc_pooled > 0.9 for n in ("score", "rival", "denoise", "gop_ctc_sf"))
    assert all(metrics[name].not_finite == 0 for name in ("gop_gmm", "alpha_rel", "beta", "rdd"))
