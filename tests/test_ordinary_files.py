"""Corpora as they are released, and files as aligners and spreadsheets really write them."""

import os
import shutil

import numpy as np
import pytest
import soundfile
from conftest import call
from test_corpora import CAT, TEXT, assert_reasons, predict, write

from datamodules import audio
from datamodules.records import Clip, InputError
from lsf.evaluation.score_files import read_scores
from lsf.runs.folder import RunFolder

PHONES = ["DH", "AH", "K", "AE", "T", "S", "AE", "T"]
EDGES = [0.26, 0.3, 0.34, 0.42, 0.5, 0.56, 0.68, 0.78, 0.84]
WORDS = [(0.26, 0.34, "the"), (0.34, 0.56, "cat"), (0.56, 0.84, "sat")]


def timed(symbols):
    return list(zip(EDGES, EDGES[1:], symbols.split()))


def grid(tiers):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "0 2 <exists>", len(tiers)]
    for name, intervals in tiers.items():
        lines += [f'"IntervalTier" "{name}" 0 2 {len(intervals)}']
        lines += [f'{start} {end} "{text}"' for start, end, text in intervals]
    return "\n".join(map(str, lines))


def phones(rows):
    return [row["phone"] for row in rows]


def test_textgrids_as_aligners_write_them(tmp_path):
    with_spn = [*timed("DH AH"), (0.34, 0.56, "spn"), *timed("- - - - - S AE T")[5:]]
    grids = {
        "ipa": {"words": WORDS, "phones": timed("d̪ ə cʰ æ ʔ s æ t")},
        "sampa": {"ORT-MAU": WORDS, "MAU": [(0, 0.26, "<p:>"), *timed("D @ k { t s { t")]},
        "spn": {"words": [WORDS[0], (0.34, 0.56, "<unk>"), WORDS[2]], "phones": with_spn},
        "sentence": {"kim": [(0, 0.2, ""), (0.2, 1.6, TEXT)]},
        "two": {"kim - words": WORDS[:2], "kim - phones": timed("DH AH K AE T")}
        | {"Jo - words": WORDS[2:], "Jo - phones": timed("- - - - - S AE T")[5:]},
    }
    files = {f"{name}.TextGrid": grid(tiers) for name, tiers in grids.items()}
    files |= {f"{name}.wav": CAT for name in grids} | {"spn.txt": "The cat sat"}
    rows, skipped = predict(tmp_path, "folder", write(tmp_path / "f", files))
    assert not skipped and phones(rows["ipa"]) == phones(rows["sampa"]) == PHONES
    assert [row["start"] for row in rows["ipa"]] == EDGES[:-1]
    assert phones(rows["spn"]) == PHONES and rows["spn"][2]["word"] == "cat"
    assert 0.34 <= rows["spn"][2]["start"] < rows["spn"][4]["end"] <= 0.56
    assert len(rows["sentence"]) == 15
    assert (
        phones(rows["two/kim"] + rows["two/Jo"]) == PHONES and rows["two/Jo"][0]["speaker"] == "Jo"
    )


def test_a_ctm_with_the_wrong_frame_shift_and_no_silences_is_named(tmp_path, recordings):
    lines = (
        f"a 1 {s.start / 3} {(s.end - s.start) / 3} {s.phone}\n" for s in recordings[0].segments
    )
    files = {"a.wav": CAT, "a.txt": TEXT, "x.ctm": "".join(lines)}
    with pytest.raises(InputError, match="frame shift"):
        predict(tmp_path, "folder", write(tmp_path, files), "--data.alignments", tmp_path / "x.ctm")


def test_common_voice_with_stray_quotation_marks(tmp_path):
    texts = [TEXT, f'"{TEXT}', TEXT, f'{TEXT}"', f'"{TEXT}']
    lines = [f"kim\t{i}.mp3\t{text}\t2" for i, text in enumerate(texts)]
    files = {"validated.tsv": "\n".join(["client_id\tpath\tsentence\tup_votes", *lines])}
    root = write(tmp_path / "cv", files | {f"clips/{i}.mp3": CAT for i in range(5)})
    rows, skipped = predict(tmp_path, "manifest", root)
    assert (
        not skipped
        and [(len(own), own[0]["speaker"]) for own in rows.values()] == [(15, "kim")] * 5
    )


def test_a_manifest_with_a_cell_of_two_lines_and_bad_entries(tmp_path):
    table = 'audio,text\na.wav,"The cat sat,\non the mat, yes."\nb.wav,"The cat\nc.wav,The cat"\n'
    table += f"{'x' * 5000}.wav,cat\nnul\0.wav,cat\n"
    root = write(tmp_path / "m", {"list.csv": table, "a.wav": CAT, "b.wav": CAT, "c.wav": CAT})
    rows, skipped = predict(tmp_path, "manifest", root / "list.csv")
    assert rows.keys() == {"a", "b", "c"} and rows["a"][-1]["word"] == "yes"
    assert len(skipped) == 2 and all("no such audio" in reason for reason in skipped.values())


def test_librispeech_subtitles_rare_suffixes_and_latin_1_names(tmp_path):
    cue = f"00:00:00.250 --> 00:00:01.500\n<i>{TEXT}</i>\n"
    files = {"19/7/19-7-0.flac": CAT, "19/7/19-7.trans.txt": f"19-7-0 {TEXT.upper()}\n"}
    files |= {"s.wav": CAT, "s.txt": "1\r\n" + cue.replace("0.2", "0,2").replace("1.5", "1,5")}
    files |= {"v.wav": CAT, "v.vtt": f"WEBVTT\n\n{cue}", "odd.xyz": b"?", "odd.txt": TEXT}
    root = write(tmp_path / "f", files | {"w.txt": TEXT, os.fsdecode(b"caf\xe9.txt"): TEXT})
    for name in ("w.weba", os.fsdecode(b"caf\xe9.flac")):
        shutil.copy(CAT, root / name)
    rows, skipped = predict(tmp_path, "folder", root)
    assert {name: len(own) for name, own in rows.items()} == dict.fromkeys(
        ["19/7/19-7-0", "s", "v", "w", "caf\\xe9"], 15
    )
    assert rows["19/7/19-7-0"][0]["speaker"] == "19"
    assert_reasons(skipped, {"odd": "not audio"})


def test_kaldi_times_that_are_no_numbers(tmp_path):
    files = {"wav.scp": f"a {CAT}\n", "segments": "u a 0 -1\nv a nan 1\nw a 0 inf\n"}
    root = write(tmp_path / "k", files | {"text": f"u {TEXT}\nv cat\nw cat\n"})
    assert_reasons(predict(tmp_path, "kaldi", root)[1], dict.fromkeys("vw", "recording start end"))


def test_files_from_a_pipe_and_in_opposite_phase(tmp_path):
    samples, rate = soundfile.read(CAT, dtype="float32")
    flac = bytearray(CAT.read_bytes())
    flac[22:26] = bytes(4)  # the count of samples
    soundfile.write(tmp_path / "a.wav", samples, rate)
    wav = (tmp_path / "a.wav").read_bytes()
    write(
        tmp_path, {"a.flac": bytes(flac), "a.wav": b"RIFF$\0\0\0" + wav[8:40] + bytes(4) + wav[44:]}
    )
    soundfile.write(tmp_path / "b.wav", np.stack([samples, -samples], 1), rate)
    for name in ("a.flac", "a.wav", "b.wav"):
        assert audio.load(Clip(tmp_path / name))[0] == pytest.approx(samples, abs=1e-4)
        assert audio.estimate_seconds(Clip(tmp_path / name)) == pytest.approx(len(samples) / rate)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (['"-2,500"', "-7.25"], [-2500, -7.25]),
        (['"-2,500"', '"-7,25"'], [-2.5, -7.25]),
        (['"1.234,5"', "#DIV/0!"], [1234.5, np.nan]),
        (["−3", "#N/A"], [-3, np.nan]),
    ],
)
def test_numbers_as_spreadsheets_write_them(tmp_path, cells, values):
    rows = [
        f"a,{i},{label},{cell}" for i, (label, cell) in enumerate(zip(["TRUE", "false"], cells))
    ]
    write(tmp_path, {"s.csv": "\n".join(["utterance,index,label,gop", *rows])})
    table = read_scores(tmp_path / "s.csv", None).to_pydict()
    assert table["gop"] == pytest.approx(values, nan_ok=True) and table["label"] == [1, 0]


def test_a_comma_that_could_mean_either_is_named(tmp_path):
    write(tmp_path, {"s.csv": 'utterance,index,gop\na,0,"1,234"\na,1,5\n'})
    with pytest.raises(InputError, match=r"line 2.*thousands or decimals"):
        read_scores(tmp_path / "s.csv", None)


def test_the_authors_files_under_any_name_with_all_their_columns(tmp_path):
    write(tmp_path, {"codec.txt": "a\n0 SIL 0 0,0.5\n1 K_B -1.5 -2.0,-4.0\n\n"})
    (row,) = read_scores(tmp_path / "codec.txt", None).to_pylist()
    scores = {"score": -1.5, "score2": -3, "score2_1": -2, "score2_2": -4}
    assert row == {"utterance": "a", "index": 0, "phone": "K"} | scores


@pytest.mark.parametrize("damaged", ["parts/*.parquet", "identity.json"])
def test_what_is_damaged_is_scored_again(tmp_path, damaged):
    options = "--data.limit=3", "--data.frames=1"
    call("predict", *options, "--trainer.limit_predict_batches=2", "--out", tmp_path / "run")
    file = next((tmp_path / "run").glob(damaged))
    file.write_bytes(file.read_bytes()[:100])
    for name in ("run", "unbroken"):
        call("predict", *options, "--out", tmp_path / name)
    assert RunFolder(tmp_path / "run").table().equals(RunFolder(tmp_path / "unbroken").table())


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LSF_CACHE", str(tmp_path / "file/cache"))
    call("predict", "--data.limit=1", "--data.aligner=forced", "--out", tmp_path / "run")
    call("export", tmp_path / "run")
    assert (tmp_path / "run/scores.csv").exists()


@pytest.mark.parametrize("name", ["utterances.parquet", "words.parquet", "config.yaml"])
def test_a_run_replaces_no_file_of_the_users(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="not this run's"):
        call("predict", "--out", tmp_path)
