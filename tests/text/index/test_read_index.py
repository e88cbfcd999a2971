import json
import lzma
import re
from statistics import mean

import pytest

from devtrends.model import Extent, Failure, Outcome, Payload
from devtrends.text.index import MAX_ITEMS, read_index
from devtrends.text.storable import storable_mention
from tests.articles import read_scorer
from tests.fuzz import cases, mangled
from tests.text.index import samples
from tests.text.index.samples import POSTS, RELEASES, SUMMARY, URL, each, page


def read(html, url=URL, **selectors):
    found = read_index(Payload(html.encode(), url, "text/html; charset=utf-8"), **selectors)
    return [storable_mention(mention) for mention in found.mentions]


def failure_of(html, **selectors):
    with pytest.raises(Failure) as caught:
        read(html, **selectors)
    return caught.value


@pytest.mark.parametrize("layout", samples.DATED)
def test_posts_are_found_with_their_titles_and_dates(layout):
    found = read(page(samples.DATED[layout]))
    assert [(m.url, m.title, m.published_at) for m in found] == [
        (URL + slug, title, date) for slug, title, date in POSTS
    ]
    has_summary = SUMMARY in samples.DATED[layout]
    assert all(m.content.startswith(SUMMARY) if has_summary else not m.content for m in found)
    assert not any(m.is_share for m in found)


@pytest.mark.parametrize("layout", samples.DATED)
def test_the_selector_that_is_shown_finds_the_items_again(layout):
    html = page(f"<main class=content>{samples.DATED[layout]}</main>")
    found = read_index(Payload(html.encode(), URL))
    again = read(html, items=found.selector)
    assert {m.url for m in found.mentions} <= {m.url for m in again}


@pytest.mark.parametrize("layout", samples.AGGREGATORS)
def test_an_aggregator_shares_the_links_that_lead_away(layout):
    found = read(page(samples.AGGREGATORS[layout]))
    assert [(m.url, m.title, m.published_at, m.is_share, m.content) for m in found] == [
        (f"https://{slug}.example.org/", title, date, True, "") for slug, title, date in POSTS
    ]


@pytest.mark.parametrize("count", [1, 2])
def test_a_young_blog_has_few_posts(count):
    html = each("<article><h2><a href={href}>{title}</a></h2>{date}</article>", POSTS[:count])
    assert [m.title for m in read(page(html))] == [title for _, title, _ in POSTS[:count]]


@pytest.mark.parametrize("url", [URL, "https://acme.example/"])
def test_a_bare_list_of_few_posts_is_enough(url):
    html = each("<li><a href={href}>{title}</a>")
    assert len(read(page(f"<ul>{html}</ul>"), url)) == len(POSTS)


def test_headlines_without_spaces_count_as_long():
    titles = [
        "新しいデータベースを公開しました",
        "ビルドが二倍速くなりました",
        "年末年始の営業のお知らせ",
    ]
    html = "".join(f"<li><a href=/n/{n}>{title}</a>" for n, title in enumerate(titles))
    assert [m.title for m in read(page(f"<ul>{html}</ul>"))] == titles


@pytest.mark.parametrize("shown", ["3 hours ago", "Mar 4", "03/04/2026", "Updated March 4, 2026"])
def test_a_date_that_is_not_certain_is_left_out(shown):
    html = each(f"<div><h2><a href={{href}}>{{title}}</a></h2><p>{shown}</p></div>")
    assert [m.published_at for m in read(page(html))] == [None] * 4


def test_a_date_in_a_title_is_not_the_day_of_publication():
    html = each("<div><h2><a href={href}>Support ends on {date}</a></h2></div>")
    assert [m.published_at for m in read(page(html))] == [None] * 4


def test_a_session_token_is_no_part_of_a_link():
    html = page(each("<h2><a href='{href}?csrf_token=TOKEN'>{title}</a></h2>"))
    assert read(html.replace("TOKEN", "a1")) == read(html.replace("TOKEN", "b2"))


@pytest.mark.parametrize("layout", samples.WITHOUT_A_LIST)
def test_a_page_without_a_list_is_drift(layout):
    failure = failure_of(page(samples.WITHOUT_A_LIST[layout]))
    assert failure.outcome is Outcome.DRIFT
    assert "expected a list of items" in str(failure)


@pytest.mark.parametrize(
    "body",
    [
        "<div id=root></div><script src=app.js></script>",
        "<noscript>You need to enable JavaScript to run this app.</noscript><div id=app></div>",
    ],
)
def test_a_shell_is_named(body):
    assert "an empty JavaScript shell" in str(failure_of(page(body)))


def test_a_challenge_is_blocked():
    html = "<title>Just a moment...</title><p>Checking your browser before you go on.</p>"
    assert failure_of(html).outcome is Outcome.BLOCKED


@pytest.mark.parametrize("layout", samples.VERSIONED)
def test_a_changelog_gives_each_release_with_its_own_text(layout):
    url = "https://acme.example/changelog"
    found = read(page(samples.VERSIONED[layout], "Changelog — Widget 2.1 documentation"), url)
    assert [(m.title.replace(" v", " "), m.published_at) for m in found] == [
        (f"Widget {version}", date) for version, date in RELEASES
    ]
    for mention, (version, _) in zip(found, RELEASES, strict=True):
        assert re.findall(r"fault (\S+)x", mention.content) == [version]
        assert "©" not in mention.content
        assert (mention.key, mention.extent) == (version, Extent.WHOLE)
    assert len({m.url for m in found if m.url.startswith(f"{url}#")}) == len(RELEASES)


@pytest.mark.parametrize("layout", samples.BY_DATE)
def test_a_changelog_by_date_gives_each_section(layout):
    found = read(page(samples.BY_DATE[layout], "Release notes | Acme"))
    assert [(m.title, m.published_at, m.content.count(SUMMARY)) for m in found] == [
        (f"Acme: {title}", date, 1) for _, title, date in POSTS
    ]


def test_sections_of_one_day_keep_their_names_when_another_comes():
    def keys(*texts):
        html = "".join(f"<h2>2026-03-14</h2><p>{text}</p>" for text in texts)
        return {m.content: m.key for m in read(page(html))}

    assert keys("second", "first").items() < keys("third", "second", "first").items()


def test_of_an_archive_the_beginning_is_read_and_that_is_said():
    html = "".join(f"<p><a href=/{n}>This is post number {n}</a>" for n in range(MAX_ITEMS + 1))
    found = read_index(Payload(html.encode(), URL))
    assert len(found.mentions) == MAX_ITEMS
    assert found.rejects == ("only the page's first 1,000 items are read",)


def test_of_a_very_long_changelog_only_whole_sections_are_read():
    notes = "<p>" + "<br>" * 20_000 + "The end.</p>"
    found = read(page("".join(f"<h2>1.{n}.0</h2><p>Start.</p>{notes}" for n in (3, 2, 1))))
    assert [m.key for m in found if m.content.endswith("The end.")] == [m.key for m in found]
    assert len(found) == 2


def test_a_release_with_a_page_of_its_own_leads_there():
    html = samples.releases("<h2><a href=/news/{id}>{v}</a></h2>{notes}")
    (first, *_) = read(page(html, "Widget changelog"))
    assert (first.title, first.url) == ("Widget 2.1.0", f"{URL}2-1-0")


def test_a_blog_of_releases_is_no_changelog():
    html = samples.releases("<h2><a href=/news/{id}>Widget {v}</a></h2><p>{date}</p>{notes}")
    assert [m.url for m in read(page(html))] == [URL + v.replace(".", "-") for v, _ in RELEASES]


CARDS = page(
    each(
        "<li class=card><a href=/tag/x>A tag with a very long name</a><b>{title}</b><i>{date}</i>"
        "<time datetime=2020-01-01></time><a class=go href={href}>go</a><q>{summary}</q></li>"
    )
)


def test_selectors_overrule_the_guess():
    fields = {"title": "b", "url": "a.go", "published_at": "i", "summary": "q"}
    found = read(CARDS, items="li.card", fields=fields)
    assert [(m.url, m.title, m.published_at, m.content) for m in found] == [
        (URL + slug, title, date, SUMMARY) for slug, title, date in POSTS
    ]


def test_selectors_that_match_nothing_are_named():
    assert 'expected items that match "li.post"' in str(failure_of(CARDS, items="li.post"))
    found = read_index(Payload(CARDS.encode(), URL), "li.card", {"title": "h3"})
    assert (found.mentions, found.rejects[0]) == ((), 'item 1: title: expected "h3", found nothing')


def test_markup_past_the_limits_is_refused():
    assert failure_of("<div>" * 60_000).outcome is Outcome.FAILED


def test_real_index_pages_are_read(shared):
    folder = shared / "corpus/indexes"
    f1 = read_scorer(folder).f1
    with lzma.open(folder / "pages.jsonl.xz", "rt", encoding="utf-8") as lines:
        pages = [p for p in map(json.loads, lines) if len(p["html"]) < 200_000]
    found = ([m.url for m in read(p["html"], p["url"])] for p in pages)
    assert mean(f1(p["posts"], p["optional"], f) for p, f in zip(pages, found, strict=True)) > 0.95


@pytest.mark.parametrize(
    "layouts",
    [samples.DATED | samples.AGGREGATORS, samples.VERSIONED | samples.BY_DATE],
    ids=["index", "changelog"],
)
def test_any_mangled_page_gives_items_or_a_named_failure(layouts):
    tags = [tag for html in layouts.values() for tag in re.split(r"(?=<)", html)]
    pieces = ["<a href='http://['>x y z w</a>", "<frameset>", "<base href=//>", "<h2>", "<table>"]
    pieces += ["9" * 5000, "0000", "9999", "31 February ", "v1.", "T24:61+99", *"\0²٣İ#%'\""]
    selectors = [{}, {}, {"items": "li, div"}, {"items": "h2, a", "fields": {"published_at": "*"}}]
    read_some = 0
    for rng in cases(100):
        parts = re.split(r"(?=<)", rng.choice(list(layouts.values())))
        for _ in range(rng.randrange(5)):
            parts[rng.randrange(len(parts))] = rng.choice(tags)
        html = mangled(rng, "".join(parts), pieces)
        try:
            found = read(rng.choice((html, page(html))), **rng.choice(selectors))
        except Failure:
            continue
        assert all(m.title and m.url.lower().startswith("http") for m in found), html
        read_some += 1
    assert read_some > 30
