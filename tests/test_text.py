import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.files import read_text
from datamodules.phones import PHONES
from datamodules.pronunciation.lexicon import Lexicon
from datamodules.pronunciation.matching import match_up
from datamodules.pronunciation.text import spoken_words
from datamodules.records import InputError


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("“DON’T”—she said… well-known [noise] café!", "don't she said well known cafe"),
        (
            "21 cats, 1,200 dogs & the 3rd",
            "twenty one cats one thousand two hundred dogs and the third",
        ),
        (
            "In 1984, 2.5% of the 60s.",
            "in nineteen eighty four two point five percent of the sixties",
        ),
        ("$5.50 at 3:05, $1.", "five dollars fifty cents at three oh five one dollar"),
        ("007 1,2,3", "zero zero seven one two three"),
    ],
)
def test_text_as_typed(typed, said):
    assert spoken_words(typed) == said.split()


@given(st.text(max_size=30))
def test_any_text_gives_phones_or_a_clear_error(text):
    try:
        words = Lexicon().words(text)
    except InputError as error:
        assert "empty" in str(error) or "cannot pronounce" in str(error)
    else:
        assert all(
            set(phones) <= set(PHONES) and phones
            for word in words
            for phones in word.pronunciations
        )


def test_each_pronunciation_names_its_source(tmp_path):
    (tmp_path / "own").write_text(";;; mine\r\nCAT  K AA1 T\r\ncat(2)\tk ae t\r\n")
    cat, read, unknown = Lexicon(tmp_path / "own").words("cat read zorbleton")
    assert (cat.pronunciations, cat.source) == ((("K", "AA", "T"), ("K", "AE", "T")), "lexicon")
    assert (len(read.pronunciations), read.source) == (2, "dictionary")
    assert (unknown.pronunciations[0][:4], unknown.source) == (("Z", "AO", "R", "B"), "g2p")


@pytest.mark.parametrize("phones", ["DH AH0 | K IH1 T", "dh ah k ih t", "SIL,DH,AH,K,IH,T"])
def test_expected_phones_find_their_words(phones):
    assert [word.pronunciations for word in Lexicon().words("the cat", phones)] == [
        (("DH", "AH"),),
        (("K", "IH", "T"),),
    ]


def test_long_sequences_match_up_window_by_window():
    expected = random.Random(0).choices(PHONES, k=5000)
    found = [phone for i, phone in enumerate(expected) if i % 50]
    matches = match_up(expected, found)
    assert matches.count(None) == 100 and all(
        found[m] == p for p, m in zip(expected, matches) if m is not None
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_as_editors_save_them(tmp_path, encoding):
    (tmp_path / "a").write_text("It’s a café", encoding)
    assert read_text(tmp_path / "a") == "It’s a café"
