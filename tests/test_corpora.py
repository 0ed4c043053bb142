"""Each reader through `lsf predict`, on corpora invented from the synthetic sample."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from conftest import SHARED, call

from datamodules.alignment.textgrid import read_textgrid
from datamodules.corpora import SAMPLE, read_corpus
from datamodules.records import InputError
from datamodules.tables import read_table
from lsf.runs.folder import RunFolder

CAT, TEXT = SAMPLE.with_name("cat.flac"), "The cat sat on the mat."


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content == CAT:
            soundfile.write(
                path, *soundfile.read(CAT), format="NIST" if name.lower().endswith("sph") else None
            )
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def predict(tmp_path, preset, root, *options, out="run"):
    """The rows of each scored utterance, and the reason for each skipped one."""
    quick = "--model.flow=mel", "--model.context=shared", "--model.steps=2", "--model.probes=0"
    call(
        "predict",
        f"--config=configs/{preset}.yaml",
        "--data.root",
        root,
        *quick,
        *options,
        "--out",
        tmp_path / out,
    )
    rows = {}
    for row in RunFolder(tmp_path / out).table().to_pylist():
        rows.setdefault(row["utterance"], []).append(row)
    skipped = read_table(tmp_path / out / "skipped.csv", ("utterance", "reason"), {})
    return rows, {row.cells["utterance"]: row.cells["reason"] for row in skipped}


def errors(rows):
    return [(row["word"], row["phone"]) for row in rows if row["label"]]


def assert_reasons(skipped, expected):
    assert skipped.keys() == expected.keys()
    assert all(cause in skipped[name] for name, cause in expected.items()), skipped


def textgrid(intervals, tier="phones"):
    head = f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = -0\nxmax = 2\ntiers? <exists>\nsize = 1\nitem []:\n item [1]:\n  class = "IntervalTier"\n  name = "{tier}"\n  xmin = 0\n  xmax = 2\n  intervals: size = {len(intervals)}\n'  # noqa: E501
    return head + "".join(
        f'  intervals [{i}]:\n   xmin = {a}\n   xmax = {b}\n   text = "{s}"\n'
        for i, (a, b, s) in enumerate(intervals, 1)
    )


def label_file(phones):
    lines = [
        f"x:phone> {phone:>20} {i:4} {i:4} -100"
        for i, phone in enumerate(f"SILb {phones} +NOISE+ SILe".split())
    ]
    return "\r\n".join(["title", "x:word>  <s> 0 1 -5", *lines])


@pytest.fixture
def kids(tmp_path):
    rest = "S AE DX AO N DH AX M AE TD(AE,SIL)e"
    tables = {
        "sentence.tbl": f"1zq\t4\t{TEXT}\r\n2zq\t1\tThe cat sat on the mats\r\n",
        "point.tbl": 'fzzq1zq2\t0 9 "cat" sub p middle of word;\r\n'
        "mzzq2zq2\t0 9 add n before sentence\r\n",
        "transcrp.tbl": "fzzq1zq2 [noise] the /K IH [sil] TD/[cut]"
        " [begin-noise]sat on the /M AE DX/\r\n"
        "mzzq1zq1 the cat sat on the mat\r\nfzzr1zq2 the /K AE cat\r\nmzzr1zq2 [noise]\r\n",
    }
    root = write(tmp_path / "kids", {f"kids1/tables/{name}": text for name, text in tables.items()})
    write(
        root,
        {
            f"kids1/kids/{name[:4]}/signal/{name}.sph": CAT
            for name in ("fzzq1zq2", "fzzr1zq2", "fzzr9zq1")
        },
    )
    write(
        root, {"kids1/kids/fzzq/label/fzzq1zq2.lbl": label_file(f"DH(SIL,AX)b AX K IX TD {rest}")}
    )
    write(root, {"kids2/mzzr/signal/mzzr1zq2.sph": CAT, "kids2/mzzr/label/mzzr1zq2.lab": ""})
    upper = {
        "SIGNAL/MZZQ1ZQ1.SPH": CAT,
        "SIGNAL/MZZQ2ZQ2.SPH": CAT,
        "TRANS/MZZQ2ZQ2.TRN": "THE /K AE T/\r\nSAT ON THE MAT",
    }
    upper |= {f"LABEL/MZZQ{n}.LBL": label_file(f"DH AX K AE TD {rest}") for n in ("1ZQ1", "2ZQ2")}
    (root / "kids2/MZZQ").symlink_to(write(tmp_path / "elsewhere", upper))
    (root / "kids2/loop").symlink_to(root)
    return root


def test_a_missing_corpus_is_named_before_any_weights_are_fetched(monkeypatch):
    monkeypatch.setattr(
        "lsf.runs.detector.load_flow", lambda *_: pytest.fail("the flow was loaded")
    )
    with pytest.raises(ValueError, match=r"--data\.root"):
        call("predict", "--config", "configs/cmu_kids.yaml")


def test_cmu_kids_with_the_authors_labels(tmp_path, kids, capsys):
    rows, skipped = predict(tmp_path, "cmu_kids", kids)
    assert {name: errors(own) for name, own in rows.items()} == {
        "fzzq1zq2": [("cat", "AE")],
        "mzzq1zq1": [],
        "mzzq2zq2": [],
    }
    assert_reasons(
        skipped, {"fzzr1zq2": "label file", "mzzr1zq2": "label file", "fzzr9zq1": "no prompt"}
    )
    assert RunFolder(tmp_path / "run").summary().totals.speakers == 4
    printed = capsys.readouterr().out
    assert (
        "6 utterances (known: 5,180)" in printed and "0.738" in printed and "under 6 s" in printed
    )
    assert {"gop_gmm", "gop_ctc_sf"} <= rows["mzzq1zq1"][0].keys() and "0.765" in printed


def test_cmu_kids_with_labels_from_the_transcripts(tmp_path, kids):
    rows, skipped = predict(tmp_path, "cmu_kids", kids, "--data.labels=transcript")
    assert errors(rows["fzzq1zq2"]) == [("cat", "AE")] and errors(rows["mzzq2zq2"]) == [
        ("mats", "S")
    ]
    assert not errors(rows["mzzq1zq1"]) and all(row["label"] for row in rows["mzzr1zq2"])
    assert_reasons(skipped, {"fzzr1zq2": "do not pair", "fzzr9zq1": "no prompt"})


def test_speechocean762_in_both_schemas(tmp_path):
    words = [{"text": "THE", "phones": "DH AH0", "phones-accuracy": [2, 0.4]}]
    words += [{"text": "CAT", "phones": ["K", "AE1", "T"], "phones-accuracy": [0.6, 2, 2.0]}]
    files = {
        "test/wav.scp": "099990001\tWAVE/a.WAV\n",
        "test/text": "099990001\tTHE CAT\n",
        "WAVE/a.WAV": CAT,
    }
    files |= {
        "test/utt2spk": "099990001 0999\n",
        "scores.json": json.dumps({"099990001": {"words": words}}),
    }
    rows, _ = predict(tmp_path, "speechocean762", write(tmp_path / "so", files))
    assert (
        errors(rows["099990001"]) == [("the", "AH")] and rows["099990001"][0]["speaker"] == "0999"
    )


@pytest.mark.skipif(
    not (SHARED / "speechocean762").exists(), reason="needs ../shared/speechocean762"
)
def test_the_real_speechocean762_totals():
    utterances = read_corpus("speechocean762", SHARED / "speechocean762", "train")
    assert (len(utterances), sum(sum(u.labels) for u in utterances)) == (2500, 1991)


def test_l2arctic(tmp_path):
    symbols = ["", "DH, D, s", "ax0", "sil,AH,a", "K", "AE1,EH*,s", "T`,sil,d", "sp"]
    grid = textgrid([(i / 5, (i + 1) / 5, symbol) for i, symbol in enumerate(symbols)])
    files = {}
    for speaker in ("NJS", "ABA", "suitcase_corpus"):
        files |= {f"{speaker}/wav/a1.wav": CAT, f"{speaker}/transcript/a1.txt": "The cat"}
        files[f"{speaker}/annotation/a1.TextGrid"] = "\ufeff" + grid
    rows, _ = predict(tmp_path, "l2arctic", write(tmp_path / "l2", files))
    assert {name: [(r["phone"], r["label"]) for r in own] for name, own in rows.items()} == {
        "NJS/a1": [("DH", 1), ("AH", 0), ("K", 0), ("AE", 1), ("T", 1)]
    }


def test_kaldi_segments_and_commands(tmp_path):
    files = {
        "audio/a b.flac": CAT,
        "data/x/wav.scp": f"a audio/a b.flac\n\nb flac -c -d -s '{CAT}' |\n"
        f"c touch {tmp_path}/ran|\n",
        "data/x/segments": "u1 a 0.1 -1\nu2 b 0 -1\nu3 c 0 1\nu4 a 0 99\nu5 a 0 1\nu6 a 0 1\n",
        "data/x/text": f"u1 {TEXT}\nu2\t{TEXT}\nu3 cat\nu4 cat\nu5 cat\nu5 dog\nu6\n",
    }
    rows, skipped = predict(tmp_path, "kaldi", write(tmp_path / "k", files) / "data/x")
    assert rows["u2"][3]["start"] - rows["u1"][3]["start"] == pytest.approx(0.1, abs=0.021)
    assert_reasons(
        skipped,
        {"u3": "never run", "u4": "not within", "u5": "duplicate id", "u6": "transcript is empty"},
    )
    assert not (tmp_path / "ran").exists()


def test_a_folder_with_bad_files_among_good_ones(tmp_path):
    files = {
        "kim/a.WAV": CAT,
        "kim/A.txt": TEXT.encode("utf-16"),
        "b.flac": CAT,
        "b.lab": "the cat sat on the zmaff",
    }
    files |= {"=broken.wav": b"RIFF", "twice.wav": CAT, "twice.flac": CAT, "untold.wav": CAT}
    root = write(
        tmp_path / "f", files | dict.fromkeys(("=broken.txt", "quiet.txt", "twice.txt"), TEXT)
    )
    soundfile.write(root / "quiet.wav", np.zeros(9000), 8000)
    rows, skipped = predict(tmp_path, "folder", root)
    assert (
        rows["kim/a"][0]["speaker"] == "kim"
        and rows["kim/a"][0]["label"] is None
        and rows["b"][-1]["source"] == "g2p"
    )
    assert_reasons(
        skipped,
        {
            "=broken": "=broken.wav: the audio is damaged",
            "quiet": "silent",
            "twice": "duplicate",
            "untold": "transcript",
        },
    )
    assert "'=broken" in (tmp_path / "run/skipped.csv").read_text()


def test_a_run_with_nothing_scored_fails_and_can_be_mended(tmp_path):
    root = write(tmp_path / "f", {"a.wav": CAT, "a.txt": "..."})
    with pytest.raises(InputError, match="nothing could be scored"):
        predict(tmp_path, "folder", root)
    assert predict(tmp_path, "folder", write(root, {"a.txt": TEXT}))[0].keys() == {"a"}


def test_a_manifest_as_a_spreadsheet_saves_it_at_word_level(tmp_path):
    table = "My class;;;\r\n\r\nFile; Transcript ;PHONES;Labels\r\n"
    table += "a.wav;“The cat”, café;DH AH K AE T | K AE F EY;0 0 0 1 0 0 ? 0 0\r\n;;;\r\n"
    table += "b.wav;the cat;DH AH K QQ T;\r\nc.wav;the cat;;0 1\r\nd.wav;the; cat;x;y\r\n"
    root = write(
        tmp_path / "m",
        {"list.csv": table.encode("cp1252"), "a.wav": CAT, "b.wav": CAT, "c.wav": CAT},
    )
    rows, skipped = predict(tmp_path, "manifest", root / "list.csv", "--data.level=word")
    assert [(r["word"], r["phone"], r["label"]) for r in rows["a"]] == [
        ("the", "DH AH", 0),
        ("cat", "K AE T", 1),
        ("cafe", "K AE F EY", None),
    ]
    assert_reasons(
        skipped,
        {"b": "unknown phone 'QQ'", "c": "2 labels for 5 phones", "d": "line 8: more cells"},
    )


def test_a_ctm_gives_the_times(tmp_path):
    ctm = ";; a comment\na 1 0.5 0.1 AE1_I 0.9\nlate 1 9 1 K\na A 0.0 0.4 SIL\n"
    ctm += "a 1 0.4 0.1 K_B\na 1 0.6 0.2 T_E\nids 1 0 1 17\n"
    ctm += "chain 1 0 0.2 K\nchain 1 0.2 0.1 SIL\n"
    names = ("a", "late", "ids", "chain", "none")
    root = write(
        tmp_path / "f",
        {f"{n}.wav": CAT for n in names} | {f"{n}.txt": "cat" for n in names} | {"x.ctm": ctm},
    )
    rows, skipped = predict(tmp_path, "folder", root, "--data.alignments", root / "x.ctm")
    assert [(r["phone"], r["start"], r["end"]) for r in rows["a"]] == [
        ("K", 0.4, 0.5),
        ("AE", 0.5, 0.6),
        ("T", 0.6, 0.8),
    ]
    assert_reasons(
        skipped,
        {
            "late": "does not fit",
            "ids": "phones.txt",
            "chain": "frame shift",
            "none": "no alignment",
        },
    )


def test_exported_textgrids_and_csv_read_back(tmp_path):
    call("predict", "--data.aligner=forced", "--out", sample_run := tmp_path / "first")
    call("export", sample_run, "--textgrid", tmp_path / "grids", "--csv", tmp_path / "scores.csv")
    rows, _ = predict(tmp_path, "manifest", SAMPLE, "--data.alignments", tmp_path / "grids")
    original = RunFolder(sample_run).table().to_pylist()
    keys = ("utterance", "word", "phone", "start", "end", "label")
    assert [[r[k] for k in keys] for own in rows.values() for r in own] == [
        [r[k] for k in keys] for r in original
    ]
    written = [float(row.cells["ll"]) for row in read_table(tmp_path / "scores.csv", ("ll",), {})]
    assert written == [row["ll"] for row in original]
    shutil.copy(CAT, tmp_path / "grids")  # beside its TextGrid, with no transcript
    assert (
        predict(tmp_path, "folder", tmp_path / "grids", out="beside")[0]["cat"][2]["word"] == "cat"
    )


def test_textgrid_forms(tmp_path):
    expected = [(0, 0.05, ""), (0.05, 0.5, "K")]
    long = textgrid([("-0", "5e-2", ""), ("5E-02", 0.5, "K")], "kim - Phones")
    short = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n2\n<exists>\n1\n"IntervalTier"\n"phones"\n0\n2\n2\n0\n0.05\n""\n0.05\n0.5\n"K"\n'  # noqa: E501
    for content in (
        long.encode("utf-16"),
        long.replace("\n", "\r\n"),
        short,
        short.replace('File"', 'File short"').strip(),
    ):
        assert read_textgrid(write(tmp_path, {"a": content}) / "a")[0] == expected
    for content, cause in (
        ("hello", "not a TextGrid"),
        (textgrid([], "other"), "tier named"),
        (long[:-60], "cut short"),
    ):
        with pytest.raises(InputError, match=cause):
            read_textgrid(write(tmp_path, {"a": content}) / "a")
