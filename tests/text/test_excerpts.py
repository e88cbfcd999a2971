import random

import pytest

from devtrends.text.excerpts import excerpt

FIRST = "Version 3.11.2 of Node.js is out, e.g. for Dr. J. Smith."
SECOND = "It starts twice as fast as before, and it needs half the memory."
THIRD = "A third sentence would be one too many."


@pytest.mark.parametrize(
    "before",
    [
        "",
        "# A heading.\n\n",
        "The title!\n\n",
        "By Ann Author\n\n12 March 2026 · 4 min read\n\n",
        "Hi everyone! ",
        "Update (3 March): a typo is mended.\n\n",
        "Photo by Somebody on Unsplash.\n\n",
        "```\nprint(1). Print(2).\n```\n\n",
        "- Contents.\n- More contents.\n\n| A. | B. |\n\n",
        "Get all of this, delivered to your inbox.\n\n",
    ],
)
def test_the_opening_sentences_come_after_what_is_not_the_article(before):
    assert excerpt(f"{before}{FIRST} {SECOND} {THIRD}", "The Title") == f"{FIRST} {SECOND}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{FIRST} And then it was cut […]", FIRST),
        (
            "A description that its feed has cut in the [...]",
            "A description that its feed has cut in the…",
        ),
        (
            "A fast and small library for parsing dates",
            "A fast and small library for parsing dates",
        ),
        (
            "A sentence that its author\nwrapped by hand.",
            "A sentence that its author wrapped by hand.",
        ),
        (
            "新しい版を公開しました。起動が速くなります。",
            "新しい版を公開しました。 起動が速くなります。",
        ),
        ("Comments", ""),
        ("Article URL: https://a.test/\n\nPoints: 3\n\n# Comments: 0", ""),
    ],
)
def test_feed_descriptions(text, expected):
    assert excerpt(text) == expected


def test_an_endless_sentence_is_cut_between_words():
    found = excerpt("Some words, " * 100 + "end.")
    assert len(found) <= 320
    assert found.endswith(("words…", "Some…"))


def test_any_text_gives_one_short_line():
    rng = random.Random(1)
    pieces = [*'.!?…\n`#-|[]() "。', "```\n", "Word", "word", "e.g.", "..." * 50, " " * 50]
    for _ in range(300):
        found = excerpt("".join(rng.choices(pieces, k=rng.randrange(400))))
        assert len(found) <= 320
        assert "\n" not in found
