import json
import random

import pytest

from devtrends.text import urls
from devtrends.text.urls import absolute, is_landing, site, strip_tracking, unwrap, url_key

# The addresses on a line are one page. No two lines are.
PAGES = """
a.test/p HTTP://WWW.A.test:80/p/ a.test.:443//p m.a.test/p amp.a.test/p user:secret@a.test/p
a.test/q a.test/q/index.html a.test/q.html a.test/x/../q a.test/%71 a.test/q;jsessionid=1F
a.test/r a.test/r?utm_source=x&amp;UTM_Medium=y a.test/r?fbclid=1&mc_eid=2 a.test/r? a.test/r?reddit
a.test/s a.test/s/?ref=letter.test a.test/s?source=rss--1 a.test/s?src=hn a.test/s?ref=404media.co
a.test/t a.test/t#main a.test/t#:~:text=word a.test/t#.Xa1JEBAewVq.reddit a.test/t#utm_source=x
a.test/u?a=1&b=x+y a.test/u?b=x%20y&amp;a=1 a.test/u?b=x+y&&a=1&gclid=3
a.test/my-post a.test/my-post/amp/ a.test/amp/my-post a.test/my-post.amp.html a.test/my-post?amp=1
a.test/v https://www.google.com/url?sa=D&q=https%3A%2F%2Fa.test%2Fv href.li/?https://a.test/v
a.test/w a-test.cdn.ampproject.org/c/s/a.test/w google.com/amp/s/a.test/w
a.test/2026/01/x.html a.test/2026/01/x.html?m=1
bücher.test/é xn--bcher-kva.test/%c3%a9
youtu.be/abcdefghijk?t=9 m.youtube.com/watch?list=L&v=abcdefghijk youtube.com/shorts/abcdefghijk
arxiv.org/abs/2601.01234 arxiv.org/pdf/2601.01234v2.pdf export.arxiv.org/abs/2601.01234v1
medium.com/@me/my-long-post-0123456789ab?sk=1 pub.test/my-long-post-0123456789ab?gi=2
twitter.com/Someone/status/12?s=20 x.com/other/status/12/photo/1 mobile.twitter.com/i/web/status/12
github.com/Owner/Repo github.com/owner/repo.git github.com/owner/repo?tab=readme-ov-file#readme
old.reddit.com/r/Rust/comments/abc12/a_title/ redd.it/abc12
stackoverflow.com/questions/7/a-title stackoverflow.com/q/7/99
en.wikipedia.org/wiki/C en.m.wikipedia.org/wiki/C
news.test/p/a-post news.test/p/a-post?r=1x2yz&s=w news.test/p/a-post?publication_id=1&post_id=2
music.youtube.com/watch?v=0123456789a youtube.com/watch?v=0123456789a
music.youtube.com
youtube.com
news.test/p/a-post?s=zebra
a.test/P
a.test:8080/p
a.test/p?id=1
a.test/p?id=2
a.test/p?m=1
a.test/p?from=2020
a.test/p?a=1&a=2
a.test/p?a=2&a=1
a.test/p?a=1%26a=2
a.test/p%2Fq
a.test/p/q
a.test/p#7.8
a.test/p#!topic/1
a.test/p?ref=v1
a.test/p?ref=v2
a.test/p?ref=main
a.test/p?ref=4f2a9c1
a.test/p?source=main.c
a.test/p?src=https://b.test/
a.test/switch?ref=topic-a
a.test/switch?ref=topic-b
gitlab.com/o/r?ref=topic-a
gitlab.com/o/r?ref=topic-b
a.test/show.php?source=one
a.test/show.php?source=two
a.test/list?source=npm
a.test/list?source=pypi
a.test/list?src=en
a.test/list?ref=topic
a.test/list
a.test/tags
a.test/tags/amp
amp.dev
mobile.co.za
m.co.za
amp.pages.dev
pages.dev
m.github.io
github.io
github.com/o/r/blob/main/docs
github.com/o/r/blob/main/docs/index.html
github.com/o/r/issues/1#issuecomment-2
github.com/o/r/issues/1
youtube.com/watch?v=ABCDEFGHIJK
youtube.com/playlist?list=L
a.test/note-11111111-2222-3333-4444-0123456789ab
a.test/note-99999999-2222-3333-4444-0123456789ab
reddit.com/r/rust/comments/abc12/a_title/def34
stackoverflow.com/questions/7/a-title/8
"""
LINES = [
    [url if url.lower().startswith("http") else f"https://{url}" for url in line.split()]
    for line in PAGES.strip().splitlines()
]


@pytest.mark.parametrize("spellings", [line for line in LINES if line[1:]], ids=lambda s: s[0])
def test_spellings_of_one_page_share_a_key(spellings):
    assert {url_key(url) for url in spellings} == {url_key(spellings[0])}
    assert len({urls.url_hash(url) for url in spellings}) == 1


def test_different_pages_keep_different_keys():
    seen = {}
    for url, *_ in LINES:
        assert seen.setdefault(url_key(url), url) == url


def mangled(rng):
    pieces = [*"/\\?#&=%.:;@[]+ \n\0é。℀İ\ud800", "%25", "%2F", "%2e", "&amp;", "amp", "www.", ".."]
    pieces += ["index.html", ".html", "ref=", "utm_x", ":80", ":~:", "https://href.li/?", "http://"]
    url = rng.choice(rng.choice(LINES)) if rng.random() < 0.9 else ""
    for _ in range(rng.randrange(1, 7)):
        at = rng.randrange(len(url) + 1)
        url = url[:at] + rng.choice(pieces) + url[at + rng.choice([0, 0, 3]) :]
    return url


def test_keys_are_total_and_idempotent():
    rng = random.Random(6)
    for _ in range(4000):
        url = mangled(rng)
        key = url_key(url)
        assert url_key(key) == key, url
        assert urls.url_hash(url) == urls.key_hash(key)
        assert isinstance(site(url) + unwrap(url) + strip_tracking(url), str)
        assert is_landing(key) in (True, False)
        assert (absolute(url, mangled(rng)) or "http").lower().startswith("http")


def test_an_overlong_url_is_its_own_key():
    url = "https://www.a.test/" + "x" * urls.MAX_URL_BYTES
    assert url_key(url) == url
    assert absolute(url, "") is None


def test_real_cross_posts_join_by_url_and_look_alikes_do_not(shared):
    def joined(name):
        lines = (shared / f"corpus/posts/{name}.jsonl").read_text(encoding="utf-8").splitlines()
        return sum(url_key(p["a"]["url"]) == url_key(p["b"]["url"]) for p in map(json.loads, lines))

    assert joined("same") >= 135
    assert joined("different") == 0


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        (" HTTP://A.test/x?utm_source=y#\n", "HTTP://A.test/x?utm_source=y#"),
        ("../x?a=1", "https://b.test/x?a=1"),
        ("//c.test/x", "https://c.test/x"),
        ("", None),
        ("javascript:alert(1)", None),
        ("mailto:a@b.test", None),
        ("http://[broken/", None),
        ("http://a b/", None),
    ],
)
def test_a_link_is_made_absolute_and_otherwise_left_as_given(link, expected):
    assert absolute(link, "https://b.test/feed/all.xml") == expected


def test_stripping_tracking_leaves_all_that_a_fetch_may_need():
    url = "http://www.a.test/P/?z=%3A&utm_source=x&ref=v1&_hsenc=2#top"
    assert strip_tracking(url) == "http://www.a.test/P/?z=%3A&ref=v1#top"


def test_nested_wrappers_give_their_target_as_written():
    inner = "https://l.facebook.com/l.php?u=http%253A%252F%252Fwww.a.test%252FP%252F"
    assert unwrap(f"https://www.google.com/url?q={inner}") == "http://www.a.test/P/"
    assert unwrap(url := "https://www.google.com/url?q=javascript:x") == url


def test_a_site_is_the_host_without_www():
    assert site("https://me@WWW.A.test:8080/x") == "a.test"
    assert site("not a link") == ""


def test_home_login_and_consent_pages_are_landings():
    landings = "a.test a.test/en-us/blog a.test/?lang=de a.test/login?next=/x consent.a.test/m?x=1"
    articles = "a.test/?p=7 a.test/blog/login-forms a.test/blog/a github.com/someone/consent"
    assert all(is_landing(url_key(f"https://{url}")) for url in landings.split())
    assert not any(is_landing(url_key(f"https://{url}")) for url in articles.split())
