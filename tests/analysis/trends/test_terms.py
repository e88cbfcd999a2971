import random

import pytest

from devtrends.analysis.trends.terms import spelled_terms


@pytest.mark.parametrize(
    "name",
    ["youtube-dl", "C++", "C++20", "C#", ".NET", "Node.js", "log4j", "HTTP/3", "GPT-5", "io_uring"],
)
def test_names_stay_whole(name):
    assert spelled_terms(f"On “{name}”, and why.") == {name.lower(): name}


def test_stop_words_numbers_and_links_are_not_terms():
    assert spelled_terms("Show HN: it’s 2026, v1.2.3 & the 10th https://a.test/b @someone #4") == {}


def test_phrases_stop_at_punctuation_and_keep_versions():
    assert set(spelled_terms("Advent of Code: Python 3.9.1, Rust's pointers")) == {
        *("advent", "code", "advent of code"),
        *("python", "python 3.9", "rust", "pointers"),
    }


def test_any_title_gives_few_storable_terms():
    chance = random.Random(1)
    bits = [
        *[
            "a",
            "C",
            ".",
            "net",
            "-",
            "'",
            "+",
            "#",
            "/",
            "3",
            "of",
            "|",
            "\x00",
            "İ",
            "ﷺ",
            "語",
            "_",
            "&",
            ";",
            "@",
            "http://",
        ],
        " ",
    ]
    for _ in range(1000):
        terms = spelled_terms("".join(chance.choices(bits, k=chance.choice([8, 40, 2000]))))
        assert len(terms) <= 300
        assert all(term and "|" not in term and "\0" not in term for term in terms)
