import random
from dataclasses import replace

from selectolax.lexbor import LexborHTMLParser

from devtrends.config.settings import SourceSettings
from devtrends.text.html.markup import html_to_text
from devtrends.web import article, charts
from tests.simweb import Server, faults


async def page(site, path, **params):
    return LexborHTMLParser(await site.text(path, **params))


def texts(tree, selector):
    return [" ".join(node.text().split()) for node in tree.css(selector)]


def configure_sources(site, names):
    site.configure(replace(site.config, sources={n: SourceSettings(name=n) for n in names}))


async def test_a_story_is_listed_with_its_age_topics_and_discussions(site, news):
    await news.post("A quiet post", hours=30)
    story = await news.post("Rust borrow checker explained", "How it works.", hours=3)
    await news.mention(story, "hn", score=1200, comments=7, discussion_url="https://hn.example/1")
    tree = await page(site, "/", utm_source="ignored")
    assert texts(tree, ".stories h2") == ["Rust borrow checker explained", "A quiet post"]
    first = tree.css_first(".stories li")
    assert texts(first, "time") == ["3h ago"]
    assert "rust" in texts(first, ".topic")
    assert texts(first, ".carrier") == ["hn 1,200 points 7 comments", "blog"]
    assert first.css_first(".carrier").attributes["href"] == "https://hn.example/1"
    assert texts(await page(site, "/", since="24h"), ".stories h2") == texts(first, "h2")
    assert texts(await page(site, "/", q="works"), "mark") == ["works"]


async def test_the_first_minute_says_what_to_do(site):
    assert "devtrends add" in await site.text("/")
    configure_sources(site, ["blog"])
    tree = await page(site, "/")
    assert texts(tree, "h1") == ["The first stories are on their way"]
    assert tree.css_first("meta[http-equiv=refresh]")
    assert "No stories match" in await site.text("/", q="anything")
    assert "Nothing is rising" in await site.text("/trends")
    assert "No profiles yet" in await site.text("/profiles")
    assert "1 not polled yet" in await site.text("/sources")


async def test_a_bad_parameter_is_explained_on_a_page(site):
    response = await site.get("/?since=<b>", {"Accept": "text/html"})
    assert (response.status, response.content_type) == (400, "text/html")
    assert "since: cannot read '<b>'" in LexborHTMLParser(response.body).text()


async def test_a_story_page_gives_the_text_its_shape_back(site, news):
    html = """<h3>Setup</h3><p>One<br>two &lt;b&gt;</p><ol start=3><li>a<ul><li>b</ul></ol>
        <table><tr><td>x|y<td>z</table><pre># no heading\n\n```\n  &lt;i&gt;</pre><p>End</p>"""
    await news.post("Title", page=html_to_text(html))
    prose = (await page(site, "/story/1")).css_first(".prose")
    assert [node.tag for node in prose.iter()] == ["h2", "p", "ul", "div", "pre", "p"]
    assert prose.css_first("p").inner_html == "One<br>two &lt;b&gt;"
    assert [li.attributes for li in prose.css("li")] == [
        {"class": "depth-0", "data-number": "3."},
        {"class": "depth-1"},
    ]
    assert texts(prose, "td") == ["x|y", "z"]
    assert prose.css_first("code").text() == "# no heading\n\n```\n  <i>"


async def test_a_duplicate_leads_to_its_story_and_says_why(site, news, conn):
    story = await news.post("The original")
    copy = await news.post("The copy", source="mirror", story=story)
    await conn.execute(
        "INSERT INTO evidence (entry_id, other_id, kind, detail) VALUES ($1, $2, 'similar', $3)",
        *(copy, story, "93% of the text"),
    )
    tree = await page(site, f"/story/{copy}")
    assert texts(tree, "h1") == ["The original"]
    assert texts(tree, "#mentions b") == ["blog", "mirror"]
    assert "Joined to entry 1: 93% of the text" in texts(tree, ".facts p")


async def test_a_huge_article_is_cut(site, news, conn):
    await news.post("Long")
    for line in ("- a\n", "|" + " a |" * 500 + "\n", "word "):
        await conn.execute("UPDATE entries SET page_text = $1", line * (500_000 // len(line)))
        body = await site.text("/story/1")
        assert "too long for one page" in body
        assert len(body) < 250_000


def test_any_text_keeps_its_words():
    rng = random.Random(3)
    pieces = (
        "\n",
        "\n",
        "\n\n",
        "```",
        "````",
        "# ",
        "- ",
        "  - ",
        "| ",
        " |",
        "\\|",
        " ",
        "word.",
    )
    for _ in range(1000):
        text = "".join(rng.choices(pieces, k=rng.randrange(25)))
        assert repr(article.read_article(text)).count("word") == text.count("word"), text


def test_no_line_crosses_a_gap():
    line = charts.line([None, 10, 20, None, 30, None])
    assert line.stroke == "M20.0 92.0L40.0 50.0"
    assert "M80.0 8.0h0" in line.dots
    assert line.gaps == "M40.0 0H80.0V100H40.0zM80.0 0H100.0V100H80.0z"
    assert charts.line([None, None]) is None


async def test_a_profile_shows_the_days_without_a_reading(site, conn, clock):
    await conn.execute(
        """INSERT INTO snapshots SELECT 'x', '1', 'ada', 5000 - d, '{}', true, false, '', at, at
           FROM unnest('{0,1,6,7}'::int[]) d,
                LATERAL (SELECT $1::timestamptz - d * interval '1 day' AS at) t""",
        clock.now(),
    )
    tree = await page(site, "/profiles")
    assert texts(tree, ".figure, .up") == ["5,000 followers", "+1", "+7"]
    assert tree.css_first(".stroke").attributes["d"].count("M") == 2
    assert tree.css_first(".gaps")


async def test_rising_terms_lead_to_their_stories(site, news):
    for n in range(6):
        await news.post(f"Zeppelin and Rust {n}", source=f"s{n}", url=f"https://s{n}.example/")
        await news.post(f"Old news {n}", hours=200)
    link = (await page(site, "/")).css_first(".rising li a")
    assert "Zeppelin" in link.text()
    assert link.css_first("svg").attributes["aria-label"].endswith("0, 6")
    assert len((await page(site, link.attributes["href"])).css(".stories > li")) == 6
    assert "rust" in texts(await page(site, "/trends"), "#topics h3")


async def test_the_sources_page_names_the_field_that_drifted_and_no_secret(site, rig):
    async with Server() as web:
        posts = [{"id": 1, "headline": "Hello", "link": "https://example.org/1"}]
        api = {"type": "json", "fields": {"id": "id", "url": "link", "title": "headline"}}
        url = web.serve("/posts", posts, [{"id": 2, "link": "https://example.org/2"}])
        web.fault(closed := web.url("/closed"), faults.status(401))
        private = closed.replace("://", "://me:hunter2hunter2@") + "?token=s3cr3t-t0k3n"
        rig.configure({"api": api | {"url": url}, "private": private})
        await rig.poll()
        await rig.poll()
    site.configure(rig.config)
    tree = await page(site, "/sources")
    assert any("headline" in alarm for alarm in texts(tree, ".alarms samp"))
    assert texts(tree, ".state") == ["drift", "failed"]
    assert texts(tree, "[aria-labelledby=funnel] td")[:2] == ["4", "1"]  # polls and items
    everything = tree.html + await site.text("/api/sources") + await site.text("/metrics")
    assert "hunter2" not in everything
    assert "s3cr3t" not in everything


async def test_many_sources_are_paged_with_the_failing_first(site, conn):
    configure_sources(site, [f"s{n:03}" for n in range(450)])
    await conn.execute("INSERT INTO sources (name, type, outcome) VALUES ('s449', 'x', 'absent')")
    names = [texts(await page(site, "/sources", page=n), ".health tbody th") for n in (1, 2, 3)]
    assert [len(part) for part in names] == [200, 200, 50]
    assert names[0][:2] == ["s449 x", "s000"]


async def test_a_search_that_stops_early_offers_to_go_on(site, news, monkeypatch):
    monkeypatch.setattr("devtrends.store.queries.search.MOST_MISSES", 2)
    for hours in range(1, 5):
        await news.post("Miss", "Old code is new.", hours=hours)
    await news.post("Ancient", "New code.", hours=50)
    assert (await site.json("/api/search", q='"new code"'))["searched_since"]
    further = (await page(site, "/", q='"new code"')).css_first(".notice a").attributes["href"]
    assert texts(await page(site, further), ".stories h2") == ["Ancient"]


async def test_the_front_page_shows_events_and_a_period_is_its_best(site, news):
    old = await news.post("Giant of Monday", source="hn", hours=150, score=1834)
    await news.post("Minnow of today", source="hn", score=3)
    await news.event(old, await news.post("A report on it", hours=140))
    now, week = await site.text("/"), await site.text("/", since="7d")
    assert now.index("Minnow") < now.index("Giant")
    assert week.index("Giant") < week.index('class="coverage"') < week.index("A report")
    assert week.index("A report") < week.index("Minnow")
    assert f"With this story: like {old}" in await site.text(f"/story/{old}")
    first = (await site.json("/api/top", by_event="true", best="true", since="7d"))["items"][0]
    assert (first["story"], first["coverage"][0]["sources"]) == (old, ["blog"])


async def test_a_day_means_one_thing_in_every_list(site, news):
    for title, hours in (("Owl classic", 4800), ("Owl recent", 40)):
        await news.mention(await news.post(title, hours=hours), "hn", published_at=news.now)
    await news.post("Owl stale", hours=40)
    for path, more in (
        ("/", {}),
        ("/", {"order": "newest"}),
        ("/", {"q": "owl"}),
        ("/feed.atom", {}),
    ):
        page = await site.text(path, since="24h", **more)
        assert [name in page for name in ("classic", "recent", "stale")] == [True, True, False]
        assert page.count("first posted") == 1
