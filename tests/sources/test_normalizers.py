"""The contracts, on synthetic replies."""

import copy
import random

import orjson
import pytest

from devtrends.model import Extent, Failure, Payload
from devtrends.sources import source_class
from devtrends.sources._posts import opening_words
from tests.sources import synthetic as s
from tests.sources.harness import configure, saved

SAMPLES = {
    "hackernews": s.hn_item(1),
    "lobsters": [s.lobsters_story(1)],
    "devto": [s.devto_article(1)],
    "github": [s.release(1)],
    "mastodon": [s.toot(1)],
    "bluesky": {"feed": [s.skeet(1)]},
    "reddit": s.reddit_listing([s.reddit_post(1)]),
    "x": s.x_page([s.x_post(1)]),
    "json": [{"url": s.link(1), "title": "Story 1"}],
}


def one(source, body):
    found = saved(source, body)
    assert (found.outcome, found.error) == ("ok", None)
    (item,) = found.mentions + found.snapshots
    return item


def places(value, path=()):
    """The path of everything inside a JSON value."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


def changed(value, path, new):
    parent = value = copy.deepcopy(value)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = new
    return value


@pytest.mark.parametrize("name", sorted(SAMPLES.keys() - {"github", "json"}))
def test_every_site_gives_link_date_score_comments_and_author(name):
    mention = one(name, SAMPLES[name])
    assert (mention.url, mention.published_at.timestamp()) == (s.link(1), s.EPOCH)
    assert (mention.score, mention.comments) == (10, 3)
    assert mention.title.startswith("Story 1")
    assert mention.discussion_url
    assert mention.is_share == (name != "devto")
    assert name == "x" or mention.author.startswith("ada")


@pytest.mark.parametrize(
    ("name", "sample"),
    [*SAMPLES.items(), *((name, p.reply("ada", 5)) for name, p in s.PROFILES.items())],
)
def test_a_field_of_another_type_is_drift_or_was_never_read(name, sample):
    """No retyped field, required or optional, silently changes what is stored."""
    right, drifts = one(name, sample), 0
    for path in places(sample):
        for wrong in ([[]], 1.5e300):
            found = saved(name, changed(sample, path, wrong))
            drifts += found.outcome == "drift"
            assert found.outcome == "drift" or found.mentions + found.snapshots == [right], path
    assert drifts


@pytest.mark.parametrize("name", SAMPLES)
def test_new_fields_are_not_drift(name):
    grown = orjson.dumps(SAMPLES[name]).replace(b'{"', b'{"novel":{"a":[1]},"')
    assert one(name, grown) == one(name, SAMPLES[name])


@pytest.mark.parametrize("name", sorted({*SAMPLES, *s.PROFILES}))
def test_mangled_replies_give_a_result_or_a_named_failure(name):
    rng = random.Random(name)
    junk = [None, True, -1, 2**63, 1e300, "", " ", "\0", "http://[", "٣", "9" * 5000, [], [0], {}]
    samples = [SAMPLES.get(name), s.youtube_error(403, "a"), s.x_problem("a", "b")]
    samples += [{"error": "a", "message": "b", "status": 400, "reason": "c", "title": "d"}]
    samples += [s.PROFILES[name].reply("ada", 5)] if name in s.PROFILES else []
    source, outcomes = source_class(name)(), set()
    for _ in range(400):
        sample = rng.choice([sample for sample in samples if sample])
        body = orjson.dumps(changed(sample, rng.choice(list(places(sample))), rng.choice(junk)))
        body = body[: rng.randrange(len(body))] if rng.random() < 0.1 else body
        try:
            source.normalize(Payload(body, part=rng.choice(["", "ada"])))
        except Failure as failure:
            outcomes.add(failure.outcome)
    assert "drift" in outcomes


@pytest.mark.parametrize("name", s.PROFILES)
class TestProfiles:
    def test_a_true_zero_is_stored(self, name):
        assert one(name, s.PROFILES[name].reply("ada", 0)).followers == 0

    @pytest.mark.parametrize("count", [None, "1.2K", True, 5.5, {"count": 5}, 2**63])
    def test_a_missing_moved_or_mistyped_count_is_drift(self, name, count):
        found = saved(name, s.PROFILES[name].reply("ada", count))
        assert (found.outcome, found.snapshots) == ("drift", [])
        assert "follower" in found.error or "subscriberCount" in found.error

    def test_absence_is_recognised_without_its_status(self, name):
        assert saved(name, s.PROFILES[name].absent.body).outcome == "absent"


def test_a_hidden_count_is_unknown():
    assert one("youtube", s.youtube_channel("ada", 0, hiddenSubscriberCount=True)).followers is None
    assert one("mastodon", s.mastodon_account("ada", -1)).followers is None


def test_a_private_account_is_absent_unless_it_gives_counts():
    assert one("tiktok", s.scraped_profile("ada", 7, is_private=True)).followers == 7
    for withheld in (None, 0):
        body = s.scraped_profile("ada", withheld, is_private=True)
        assert saved("instagram", body).outcome == "absent"


@pytest.mark.parametrize(
    ("name", "body", "outcome"),
    [
        ("hackernews", {"id": 1, "deleted": True}, "absent"),
        ("hackernews", {"error": "Permission denied"}, "failed"),
        ("lobsters", b"Throttled, sleep(1) between hits", "blocked"),
        ("lobsters", b"", "blocked"),
        ("devto", {"error": "not found", "status": 404}, "absent"),
        ("github", {"message": "API rate limit exceeded for 192.0.2.1."}, "blocked"),
        ("github", {"message": "Bad credentials", "status": "401"}, "failed"),
        ("mastodon", {"error": "This method requires an authenticated user"}, "blocked"),
        ("bluesky", {"error": "RateLimitExceeded"}, "blocked"),
        ("bluesky", {"error": "InternalServerError"}, "transient"),
        ("reddit", {"reason": "banned", "message": "Not Found", "error": 404}, "absent"),
        ("x", {"title": "Too Many Requests", "status": 429}, "blocked"),
        ("x", {"title": "CreditsDepleted", "detail": "No credits are left"}, "failed"),
        ("x", {"title": "Cap", "type": "https://api.x.com/2/problems/usage-capped"}, "blocked"),
        ("x", s.x_page([]) | s.x_problem("resource-not-found", "Gone", "pinned_tweet_id"), "ok"),
        ("youtube", s.youtube_error(403, "quotaExceeded"), "blocked"),
        ("youtube", s.youtube_error(500, "backendError"), "transient"),
        ("instagram", {"message": "Insufficient credits"}, "failed"),
        ("instagram", {"message": "Profile retrieved successfully.", "profile": {}}, "drift"),
    ],
)
def test_a_saved_error_body_is_graded_by_what_it_says(name, body, outcome):
    assert saved(name, body).outcome == outcome


def test_one_bad_item_is_a_reject_that_names_its_path():
    stories = [s.lobsters_story(n) for n in range(9)] + [s.lobsters_story(9, score="many")]
    found = saved("lobsters", stories)
    assert (found.outcome, len(found.mentions)) == ("ok", 9)
    assert found.rejects == ["[9].score: expected an integer, found a string ('many')"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_reply_saved_in_another_encoding_reads_the_same(encoding):
    text = orjson.dumps(s.hn_item(1, title="Café")).decode()
    assert one("hackernews", text.encode(encoding)).title == "Café"
    assert saved("github", '{"message": "Not Found"}'.encode(encoding)).outcome == "absent"


def test_half_an_emoji_does_not_spoil_the_reply():
    body = rb'{"id": 1, "title": "\ud83d\ude00 \\ud83d cut \ud83d"}'
    assert one("hackernews", body).title == "😀 \\ud83d cut \ufffd"


@pytest.mark.parametrize(
    ("raw", "title"),
    [
        ("Vec<T> and the <dialog> element", "Vec<T> and the <dialog> element"),
        ("Q&amp;A: it&#x27;s <i>fast</i>", "Q&A: it's fast"),
        ("R&D of ?a=1&copy=2", "R&D of ?a=1&copy=2"),
    ],
)
def test_hacker_news_titles_become_plain_text(raw, title):
    assert one("hackernews", s.hn_item(1, title=raw)).title == title


def test_a_link_that_is_not_http_leaves_the_discussion():
    story = one("lobsters", [s.lobsters_story(1, url="gemini://a.example/")])
    assert story.url == "https://lobste.rs/s/s1"


@pytest.mark.parametrize(("note", "reposts"), [("note_tweet", "retweet"), ("note_post", "repost")])
def test_a_long_x_post_is_read_whole_in_either_spelling(note, reposts):
    url = {"url": "https://t.co/b", "expanded_url": "https://bit.ly/b", "unwound_url": s.link(9)}
    whole = {"text": "Long &amp; whole https://t.co/b", "entities": {"urls": [url]}}
    changes = {note: whole, "entities": None, "public_metrics": {f"{reposts}_count": 4}}
    post = one("x", s.x_page([s.x_post(1, **changes)]))
    assert (post.url, post.content) == (s.link(9), f"Long & whole {s.link(9)}")
    assert post.metadata["reposts"] == 4


def test_an_x_user_is_read_in_the_new_spelling():
    body = orjson.dumps(s.x_user("ada", 1)).replace(b"tweet_count", b"post_count")
    assert one("x", body).counts["posts"] == 3


def test_an_x_picture_is_not_a_shared_link():
    url = {"url": "https://t.co/a", "expanded_url": "https://x.com/ada/status/1/photo/1"}
    post = one("x", s.x_page([s.x_post(1, entities={"urls": [url]})]))
    assert (post.url, post.extent) == ("https://x.com/i/status/1", Extent.WHOLE)


def test_an_edited_x_post_keeps_its_identity():
    post = one("x", s.x_page([s.x_post(2, edit_history_tweet_ids=["1", "2"])]))
    assert (post.key, post.discussion_url) == ("1", "https://x.com/i/status/1")


def test_a_boost_is_a_mention_of_what_was_boosted():
    card = {"url": s.link(7), "title": "The article"}
    post = one("mastodon", [s.toot(2, content="", url=None, reblog=s.toot(1, card=card))])
    assert (post.url, post.title) == (s.link(7), "The article")
    assert post.discussion_url == "https://social.example/@ada/1"


def test_posts_that_are_not_public_are_left_out():
    hidden = {"did": "d", "handle": "h", "labels": [{"val": "!no-unauthenticated"}]}
    assert saved("bluesky", {"feed": [s.skeet(1, author=hidden)]}).mentions == []
    assert saved("bluesky", s.bluesky_profile("ada", 1) | hidden).outcome == "absent"
    assert saved("mastodon", [s.toot(1, visibility="private")]).mentions == []
    assert saved("github", [s.release(1, draft=True)]).mentions == []


@pytest.mark.parametrize(
    ("name", "options", "body"),
    [
        ("github", {"repo": "a/b", "prereleases": False}, [s.release(1, prerelease=True)]),
        ("mastodon", {"tag": "a", "reposts": False}, [s.toot(2, reblog=s.toot(1))]),
        ("mastodon", {"tag": "a", "replies": False}, [s.toot(2, in_reply_to_id="1")]),
        ("mastodon", {"tag": "a", "links_only": True}, [s.toot(1, content="<p>Hello</p>")]),
        ("x", {"username": "a", "links_only": True}, s.x_page([s.x_post(1, entities=None)])),
        (
            "bluesky",
            {"username": "a", "reposts": False},
            {"feed": [s.skeet(1) | {"reason": {"$type": "app.bsky.feed.defs#reasonRepost"}}]},
        ),
    ],
)
def test_filters_are_opt_in(name, options, body):
    assert len(saved(name, body).mentions) == 1
    found = saved(configure(name, **options), body)
    assert (found.outcome, found.mentions) == ("ok", [])


def test_a_headline_ends_at_a_word_and_has_no_links():
    assert opening_words("Read\nthis https://a.example/b now") == "Read this now"
    assert opening_words("words " * 50) == "words " * 22 + "words…"
    assert opening_words("字" * 300) == "字" * 140 + "…"
