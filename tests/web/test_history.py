from tests.web.reading import link, page, texts


async def test_a_thin_day_is_no_fall_and_today_is_marked(site, news):
    for days, count in {0: 4, 1: 8, 2: 8, 4: 1, 5: 8, 6: 8}.items():
        for n in range(count):
            await news.post("Owl" if n < (4 if days < 3 else 2) else "Heron", hours=24 * days + 1)
    tree = await page(site, "/history?q=owl&q=heron&since=6d&by=day")
    slots = tree.css(".field li")
    assert [len(slot.css("a")) for slot in slots] == [2, 2, 0, 0, 2, 2, 2]
    assert [slot.attributes["aria-label"] for slot in tree.css("li.thin")] == [
        "26 Feb: little was collected",
        "27 Feb: nothing was collected",
    ]
    assert texts(slots[-1], "title")[0] == "2 Mar, owl: 4 stories, 100.0%, not over yet"
    solid, dashed = (node.attributes["d"] for node in tree.css(".field path.s0"))
    assert solid == "M7.14 75.0L21.43 75.0M64.29 50.0L78.57 50.0"
    assert dashed == "M78.57 50.0L92.86 0.0"
    assert (
        texts(tree, ".queries small")[0] == "25.0% of all in the earlier half, 50.0% in the later"
    )
    assert texts(tree, ".scale li")[0] == "100%"
    counted = await page(site, link(tree, "[aria-label=Measure] a:last-child"))
    assert texts(counted, ".scale li") == ["6", "4", "2", "0"]
    assert link(tree, ".remove") == "/history?q=heron&since=6d&by=day"


async def test_it_starts_from_the_largest_topics_and_explains_a_slip(site, news):
    assert not (await page(site, "/history")).css(".plot")
    await news.post("Rust borrow checker explained")
    assert "History of topic:rust" in await site.text("/history")
    assert 'did you mean "rust"' in texts(await page(site, "/history", q="topic:rsut"), ".hint")[0]
    assert link(await page(site, "/trends"), ".history .more") == "/history?q=topic:rust"
    for query in ("by=year", "since=1990-01-01&by=day", "&".join(f"q=a{n}" for n in range(9))):
        assert await site.status(f"/history?{query}") == 400
    for query in ("since=0s", "until=1900-01-01", "since=2026-03-02&until=2026-03-02&by=day"):
        assert await site.status(f"/history?q=a&{query}") in (200, 400)
