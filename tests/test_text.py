import random
from importlib.metadata import requires

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamodules.files import read_text
from datamodules.phones import PHONES
from datamodules.pronunciation.lexicon import Lexicon
from datamodules.pronunciation.matching import match_up
from datamodules.pronunciation.text import spoken_words
from datamodules.records import InputError


def expected(text, word, **options):
    (found,) = [own for own in Lexicon(**options).script(text).words if own.text == word]
    return [" ".join(phones) for phones in found.pronunciations]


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
        ("£3 billion, 7€ or 20¢", "three billion pounds seven euros or twenty cents"),
        ("Part IV: -2 °C on May 9", "part four minus two degrees celsius on may ninth"),
        ("2 000 000 vs. 2½ km", "two million versus two and a half km"),
        ("fish 'n' chips for <Dr. Who>", "fish and chips for doctor who"),
        ("Then I left. Henry VIII", "then i left henry eight"),
    ],
)
def test_text_as_typed(typed, said):
    assert spoken_words(typed) == said.split()


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("112", "one one two"),
        ("112", "a hundred and twelve"),
        ("3/4", "three quarters"),
        ("1/3", "a third"),
        ("7:45", "quarter to eight"),
        ("2008", "two thousand eight"),
        ("12 June", "the twelfth of june"),
        ("$0.99", "ninety nine cents"),
    ],
)
def test_each_usual_reading_of_a_numeral_is_accepted(typed, said):
    (phrase,) = Lexicon().script(typed).phrases
    assert said in [" ".join(word.text for word in reading) for reading in phrase.readings]


@pytest.mark.parametrize(
    ("text", "word", "phones"),
    [
        ("They live by the sea.", "live", ["L IH V"]),
        ("WE SAW A LIVE BAND", "live", ["L AY V"]),
        ("She has read the book.", "read", ["R EH D"]),
        ("Can you read this?", "read", ["R IY D"]),
        ("The wind was cold.", "wind", ["W IH N D"]),
        ("Please close the gate.", "close", ["K L OW Z"]),
        ("live", "live", ["L AY V", "L IH V"]),
        ("The walrus's tusk", "walrus's", ["W AO L R AH S IH Z", "W AO L R AH S AH Z"]),
    ],
)
def test_homographs_and_inflections(text, word, phones):
    assert expected(text, word) == phones


def test_british_pronunciations():
    assert expected("a fast car", "fast", accent="gb") == ["F AA S T"]
    assert expected("a fast car", "car", accent="gb") == ["K AA", "K AA R"]


@pytest.mark.parametrize("text", ["Wir gehen heute in die Schule.", "Nous allons à la plage."])
def test_another_language_is_refused(text):
    with pytest.raises(InputError, match="not English"):
        Lexicon().script(text)


def test_names_and_made_up_words_pass_and_symbols_are_named():
    script = Lexicon().script("Kwame fip lub sog 🐸")
    assert (len(script.words), script.ignored) == (4, ("🐸",))


@given(st.text(max_size=30) | st.text("0123456789 ,.:/-$%xIVst°", max_size=20))
def test_any_text_gives_phones_or_a_clear_error(text):
    try:
        phrases = Lexicon().script(text).phrases
    except InputError as error:
        assert any(cause in str(error) for cause in ("empty", "cannot pronounce", "not English"))
    else:
        for word in (word for phrase in phrases for reading in phrase.readings for word in reading):
            assert all(phones and set(phones) <= set(PHONES) for phones in word.pronunciations)


def test_each_pronunciation_names_its_source(tmp_path):
    (tmp_path / "own").write_text(";;; mine\r\nCAT  K AA1 T\r\ncat(2)\tk ae t\r\n")
    cat, dog, unknown = Lexicon(tmp_path / "own").script("cat dog zorbleton").words
    assert (cat.pronunciations, cat.source) == ((("K", "AA", "T"), ("K", "AE", "T")), "lexicon")
    assert dog.source == "dictionary"
    assert (unknown.pronunciations[0][:4], unknown.source) == (("Z", "AO", "R", "B"), "g2p")


def test_a_lexicons_keys_are_read_as_the_text_is(tmp_path):
    lines = [
        "Word;Phones",
        "Zoë;Z OW IY",
        "e-mail\t0.9\t0.1\t1.0\t1.0\tIY1 M EY2 L",
        "St. 1 S EY N T",
    ]
    lines += ["C3PO S IY TH R IY P IY OW", "singin' S IH NG IH N"]
    (tmp_path / "own").write_text("\n".join(lines), "utf-8")
    words = Lexicon(tmp_path / "own").script("ZOE, Zoë's e-mail: “St. C3PO” singin’.").words
    assert [word.source for word in words] == ["lexicon"] * 6


@pytest.mark.parametrize("phones", ["DH AH0 | K IH1 T", "dh ah k ih t", "SIL,DH,AH,K,IH,T"])
def test_expected_phones_find_their_words(phones):
    words = Lexicon().script("the cat", phones).words
    assert [word.pronunciations for word in words] == [(("DH", "AH"),), (("K", "IH", "T"),)]


def test_long_sequences_match_up_window_by_window():
    wanted = random.Random(0).choices(PHONES, k=5000)
    found = [phone for i, phone in enumerate(wanted) if i % 50]
    matches = match_up(wanted, found)
    assert matches.count(None) == 100
    assert all(found[m] == phone for phone, m in zip(wanted, matches) if m is not None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_as_editors_save_them(tmp_path, encoding):
    (tmp_path / "a").write_text("It’s a café", encoding)
    assert read_text(tmp_path / "a") == "It’s a café"


def test_a_default_install_needs_no_espeak():
    assert not [line for line in requires("lsf") if "espeak" in line or "phonemizer" in line]
