"""What particular generators write, where the standards leave room or are ignored."""

from base64 import b64encode
from html import escape

import pytest

from devtrends.text.storable import filed_mention, storable_mention
from tests.text.feed.samples import atom, only, rss

HTML = "<p>The whole post is here.</p>"
ENCODED = b64encode(HTML.encode()).decode()
THREAD = "https://www.reddit.com/r/programming/comments/a1/malloc/"


@pytest.mark.parametrize(
    "field",
    [
        f'<body xmlns="http://www.w3.org/1999/xhtml">{HTML}</body>',
        '<x:body xmlns:x="http://www.w3.org/1999/xhtml">The whole post is here.</x:body>',
        f"<yandex:full-text>{escape(HTML)}</yandex:full-text>",
        f"<fulltext>{escape(HTML)}</fulltext><description>Short</description>",
        "<dcterms:abstract>The whole post is here.</dcterms:abstract>",
        f'<content type="application/octet-stream">{ENCODED}</content>',
        f'<content type="text/html">\n  {ENCODED[:20]}\n  {ENCODED[20:]}\n</content>',
        f'<content type="text/html" mode="base64">{ENCODED}</content>',
        f'<content type="image/png">iVBORw0KGgo=</content><summary>{escape(HTML)}</summary>',
    ],
)
def test_a_text_is_found_in_a_rare_element_or_in_base64(field):
    assert storable_mention(only(atom(f"<id>1</id>{field}"))).content == "The whole post is here."


def test_a_word_is_not_taken_for_base64():
    field = '<content type="text/plain">Internationalization</content>'
    assert only(atom(field)).content == "Internationalization"


@pytest.mark.parametrize("name", ["dc:author", "dcterms:creator", "dc:contributor"])
def test_an_author_is_found_in_a_rare_element(name):
    assert only(rss(f"<title>A</title><{name}>Ann Ito</{name}>")).author == "Ann Ito"


@pytest.mark.parametrize("fault", ["", " & more", " <b><i></b></i>"])
@pytest.mark.parametrize("namespace", ["http://backend.userland.com/rss2", "urn:any"])
def test_rss_may_have_a_prefix(namespace, fault):
    mention = only(
        f'<n:rss xmlns:n="{namespace}"><n:channel><n:item><n:title>A</n:title><n:link>/a</n:link>'
        f"<n:category>x{fault}</n:category></n:item></n:channel></n:rss>"
    )
    assert (mention.title, mention.url) == ("A", "https://blog.test/a")


@pytest.mark.parametrize(
    "title",
    [
        "<title>10&lt;sup>6&lt;/sup> for &lt;s>40&lt;/s>25, in Vec&lt;T></title>",
        '<title type="xhtml"><div>10<sup>6</sup> for <s>40</s>25, in Vec&lt;T></div></title>',
    ],
)
def test_a_title_keeps_its_notation(title):
    assert only(rss(title)).title == "10^6 for ~~40~~ 25, in Vec<T>"


def test_hnrss_states_points_and_comments():
    text = '<p>Comments URL: <a href="/i">i</a></p><p>Points: 128</p><p># Comments: 0</p>'
    mention = only(rss(f"<title>A</title><description>{escape(text)}</description>"))
    assert (mention.score, mention.comments) == (128, 0)
    assert only(rss(f"<description>{escape('<p>Points: 3</p>')}</description>")).score is None


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("A - B - R&amp;D Paper", "A - B"),
        ("A - Other", "A - Other"),
        ("R&amp;D Paper", "R&D Paper"),
    ],
)
def test_a_title_loses_the_name_of_its_source(title, expected):
    assert (
        only(rss(f"<title>{title}</title><link>/a</link><source>R&amp;D Paper</source>")).title
        == expected
    )


@pytest.mark.parametrize(
    ("posted", "expected"),
    [
        ("https://a.test/x?a=1&amp;b=2", ("https://a.test/x?a=1&b=2", THREAD, True)),
        (THREAD, (THREAD, None, False)),
        ("https://i.redd.it/a.png", (THREAD, None, False)),
    ],
)
def test_a_reddit_post_is_filed_under_what_was_posted(posted, expected):
    text = escape(f'<a href="{posted}">[link]</a> <a href="{THREAD}">[comments]</a>')
    mention = only(atom(f'<link href="{THREAD}"/><content type="html">{text}</content>'))
    filed = filed_mention(mention)
    assert mention.url == THREAD
    assert (filed.url, filed.discussion_url, filed.is_share) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Tue, 14 Jul 2026 09:30:00 America/Los_Angeles", "2026-07-14T16:30"),
        ("Wed, 14 Jan 2026 09:30:00 America/Los_Angeles", "2026-01-14T17:30"),
        ("2026-07-14T09:30:00[Europe/Paris]", "2026-07-14T07:30"),
        ("2026-07-14T09:30:00+01:00[Europe/Paris]", "2026-07-14T08:30"),
        ("14 Jul 2026 09:30 America/Argentina/Buenos_Aires", "2026-07-14T12:30"),
        ("14 Jul 2026 09:30 Etc/GMT+5", "2026-07-14T14:30"),
        ("14 Jul 2026 09:30 (US/Eastern)", "2026-07-14T13:30"),
        ("July 14, 2026 9:30 AM Pacific Daylight Time", "2026-07-14T16:30"),
        ("July 14, 2026 9:30 AM ET", "2026-07-14T13:30"),
        ("14 Jul 2026 09:30 Central European Summer Time", "2026-07-14T07:30"),
        ("14 Jul 2026 09:30 Mars/Olympus", None),
    ],
)
def test_a_zone_may_be_named_for_a_place(written, expected):
    date = only(rss(f"<title>A</title><pubDate>{written}</pubDate>")).published_at
    assert (date and date.isoformat()[:16]) == expected
