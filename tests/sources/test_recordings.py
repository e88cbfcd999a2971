"""Every saved reply in the corpus, read as `probe --type` reads it: without any option."""

from datetime import UTC, datetime

import pytest

from devtrends.model import Extent
from tests.sources.harness import saved

# File: outcome, mentions, snapshots.
EXPECTED = {
    "bluesky/author_feed.json": ("ok", 25, 0),
    "bluesky/profile.json": ("ok", 0, 1),
    "devto/article.json": ("ok", 1, 0),
    "devto/articles.json": ("ok", 3, 0),
    "github/error_404_no_release.json": ("absent", 0, 0),
    "github/moved_301.json": ("failed", 0, 0),
    "github/release_latest.json": ("ok", 1, 0),
    "github/releases.json": ("ok", 2, 0),
    "github/releases_empty.json": ("ok", 0, 0),
    "github/repo.json": ("ok", 0, 1),
    "github/user.json": ("ok", 0, 1),
    "hackernews/algolia_search.json": ("ok", 1, 0),
    "hackernews/item_comment.json": ("ok", 0, 0),
    "hackernews/item_job_empty_url.json": ("ok", 1, 0),
    "hackernews/item_poll.json": ("ok", 1, 0),
    "hackernews/item_story.json": ("ok", 1, 0),
    "hackernews/topstories.json": ("ok", 0, 0),
    "hackernews/user.json": ("ok", 0, 0),
    "hackernews/user_unknown_null.json": ("absent", 0, 0),
    "lobsters/hottest.json": ("ok", 25, 0),
    "mastodon/account_lookup.json": ("ok", 0, 1),
    "mastodon/account_remote.json": ("ok", 0, 1),
    "mastodon/account_statuses.json": ("ok", 5, 0),
    "mastodon/error_404.json": ("absent", 0, 0),
    "mastodon/status.json": ("ok", 1, 0),
    "mastodon/tag_timeline.json": ("ok", 1, 0),
    "mastodon/trends_links.json": ("ok", 10, 0),
    "reddit/error_401.json": ("failed", 0, 0),
    "reddit/error_403_quarantined.json": ("failed", 0, 0),  # an old form, without a reason
    "reddit/error_429.html": ("blocked", 0, 0),
    "reddit/error_429_token.json": ("blocked", 0, 0),
    "reddit/listing_atom.xml": ("ok", 25, 0),
    "reddit/listing_hot.json": ("ok", 25, 0),
    "reddit/listing_new_self_posts.json": ("ok", 100, 0),
    "reddit/token.json": ("ok", 0, 0),
    "scrapingisnotacrime/instagram_profile.json": ("ok", 0, 1),
    "scrapingisnotacrime/tiktok_profile.json": ("ok", 0, 1),
    "x/empty_result.json": ("ok", 0, 0),
    "x/post_with_urls.json": ("ok", 1, 0),
    "x/search_with_suspended_error.json": ("ok", 1, 0),
    "x/timeline_default_fields.json": ("ok", 2, 0),
    "x/timeline_with_metrics.json": ("ok", 5, 0),
    "x/user_default_fields.json": ("drift", 0, 0),
    "x/user_with_metrics.json": ("ok", 0, 1),
    "x/users_partial_errors.json": ("ok", 0, 96),
    "youtube/channel_feed.xml": ("ok", 15, 0),
    "youtube/channels_no_statistics_part.json": ("drift", 0, 0),
    "youtube/channels_statistics.json": ("ok", 0, 2),
    "youtube/error_400_key_invalid.json": ("failed", 0, 0),
    "youtube/error_403_permission.json": ("failed", 0, 0),
    # Endpoints that no type calls: what matters is that they give no count.
    "instagram/business_discovery.json": ("drift", 0, 0),
    "instagram/business_discovery_media.json": ("drift", 0, 0),
    "instagram/graph_error_100.json": ("failed", 0, 0),
    "lobsters/user.json": ("drift", 0, 0),
    "scrapingisnotacrime/instagram_timeline_latest.json": ("drift", 0, 0),
    "scrapingisnotacrime/youtube_channel_videos.json": ("drift", 0, 0),
    "tiktok/error_token_invalid.json": ("failed", 0, 0),
    "tiktok/user_info.json": ("drift", 0, 0),
}


@pytest.fixture
def recorded(shared):
    def read(name):
        folder, file = name.split("/")
        type_name = file.partition("_")[0] if folder == "scrapingisnotacrime" else folder
        return saved(type_name, (shared / "corpus/payloads" / name).read_bytes())

    return read


@pytest.mark.parametrize("name", EXPECTED)
def test_recording_gives_its_outcome_and_every_item(recorded, name):
    found = recorded(name)
    assert (found.outcome, len(found.mentions), len(found.snapshots)) == EXPECTED[name]
    assert found.outcome != "ok" or not found.rejects
    assert all(mention.url and mention.title for mention in found.mentions)


@pytest.mark.parametrize(
    ("name", "username", "followers", "verified", "count"),
    [
        ("bluesky/profile.json", "shinyakato.dev", 4945, None, ("posts", 3358)),
        ("github/user.json", "sigmavirus24", 114, None, ("repos", 77)),
        ("github/repo.json", "sigmavirus24/github3.py", 744, None, ("watchers", 34)),
        ("mastodon/account_lookup.json", "mastodonpy_test", 0, None, ("posts", 0)),
        ("mastodon/account_remote.json", "halcy@icosahedron.website", 3553, None, ("posts", 75076)),
        ("scrapingisnotacrime/instagram_profile.json", "instagram", 678e6, True, ("posts", 1300)),
        ("scrapingisnotacrime/tiktok_profile.json", "tiktok", 94.8e6, True, ("following", 0)),
        ("x/user_with_metrics.json", "TwitterDev", 514020, True, ("posts", 3639)),
        ("youtube/channels_statistics.json", "google", 10.7e6, None, ("views", 3331930783)),
    ],
)
def test_recorded_profile_has_its_counts(recorded, name, username, followers, verified, count):
    found = recorded(name).snapshots[0]
    assert (found.username, found.followers, found.verified) == (username, followers, verified)
    assert count in found.counts.items()


def test_story_is_a_share_with_its_discussion(recorded):
    (story,) = recorded("hackernews/item_story.json").mentions
    assert story.url == "http://www.getdropbox.com/u/2/screencast.html"
    assert story.discussion_url == "https://news.ycombinator.com/item?id=8863"
    assert (story.is_share, story.author, story.score, story.comments) == (
        True,
        "dhouston",
        110,
        71,
    )
    assert story.published_at == datetime(2007, 4, 4, 19, 16, 40, tzinfo=UTC)


@pytest.mark.parametrize(
    "name",
    [
        "hackernews/item_job_empty_url.json",
        "reddit/listing_new_self_posts.json",
        "mastodon/status.json",  # its only links are a person and a hashtag
        "x/timeline_default_fields.json",
    ],
)
def test_text_post_links_to_its_discussion(recorded, name):
    for post in recorded(name).mentions:
        assert (post.url, post.extent, post.is_share) == (post.discussion_url, Extent.WHOLE, False)


def test_lobsters_keeps_tags_and_reads_the_offset(recorded):
    story = recorded("lobsters/hottest.json").mentions[0]
    assert story.published_at == datetime(2025, 2, 13, 19, 30, 54, tzinfo=UTC)
    assert (story.tags[0], story.score, story.comments) == ("lisp", 14, 9)


def test_devto_tags_are_read_from_either_field(recorded):
    listed, single = (recorded(f"devto/{n}.json").mentions[0] for n in ("articles", "article"))
    assert listed.tags == single.tags == ("go", "opensource", "tutorial")
    assert listed.canonical_url == single.url


def test_link_preview_gives_address_and_title(recorded):
    (post,) = recorded("x/post_with_urls.json").mentions
    assert post.url.startswith("https://uiadrian.gumroad.com/l/web-design-guide/")
    assert post.title.startswith("The Ultimate Guide to Web Design")
    (share,) = (m for m in recorded("bluesky/author_feed.json").mentions if m.is_share)
    assert share.url == "https://psky.app/profile/why.bsky.team/post/3juk5phzpf62w"
    assert share.title == "Whyrusleeping (@why.bsky.team)"


def test_unnamed_release_is_titled_by_project_and_tag(recorded):
    titles = [mention.title for mention in recorded("github/releases.json").mentions]
    assert titles == ["github3.py 0.9.3", "github3.py v0.7.1"]
