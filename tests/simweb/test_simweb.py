"""The simulated web must itself be right, or every figure taken on it is wrong."""

from datetime import timedelta
from itertools import combinations

from devtrends.config.loading import parse_config
from devtrends.config.settings import FetchSettings
from devtrends.model import Outcome
from devtrends.sources import TYPE_NAMES, source_class
from devtrends.sources.probe import probe
from devtrends.text.article import extract
from devtrends.text.html.markup import html_to_text
from devtrends.text.urls import url_key
from tests.simweb import SimWeb, World, faults, render, spawn
from tests.support import START

FETCH = FetchSettings(host_delay=timedelta(0), attempts=1)


def sources(web):
    return parse_config(web.config(), source_class, TYPE_NAMES).sources


async def test_its_own_configuration_finds_the_funnel_that_was_put_in():
    world = World(sites=9, items=70, days=3, syndicated=0.1, bursts=1)
    world.publish(10)
    async with SimWeb(world) as web:
        probes = [await probe(source, FETCH) for source in sources(web).values()]
    mentions = [mention for found in probes for mention in found.mentions]
    urls, titles = {url_key(m.url) for m in mentions}, {m.title for m in mentions}
    assert {found.outcome for found in probes} == {Outcome.OK}
    assert (len(mentions), len(urls), len(titles)) == tuple(vars(world.funnel).values())
    assert len(mentions) > len({m.url for m in mentions}) > len(urls) > len(titles)
    assert {s.username: s.followers for found in probes for s in found.snapshots} == world.followers


async def test_each_fault_has_the_outcome_that_its_name_says():
    async with SimWeb(World.benchmark(1, entries=3)) as web:
        (source,) = sources(web).values()
        for fault, outcome in [
            (faults.challenge, Outcome.BLOCKED),
            (faults.login_wall, Outcome.BLOCKED),
            (faults.empty, Outcome.BLOCKED),
            (faults.drift, Outcome.DRIFT),
            (faults.reset, Outcome.TRANSIENT),
        ]:
            web.fault("*", fault, times=1)
            assert (await probe(source, FETCH)).outcome is outcome
        assert (await probe(source, FETCH)).outcome is Outcome.OK


def test_a_seed_gives_one_world_whose_articles_are_far_apart():
    first, second = (
        [a.html for a in World(5, now=START, items=40).articles.values()] for _ in "ab"
    )
    assert first == second
    words = [html.split() for html in set(first)]
    shingles = [set(zip(w, w[1:], w[2:], strict=False)) for w in words]
    assert max(len(a & b) / len(a | b) for a, b in combinations(shingles, 2)) < 0.1


def test_a_page_is_of_real_size_and_holds_its_article():
    article = World(items=1).items[0].article
    page = render.page(article, 250_000, lambda site, path: f"http://a.test{path}").encode()
    assert 225_000 < len(page) < 275_000
    assert html_to_text(article.html) in extract(page).text


async def test_it_runs_as_a_process_of_its_own():
    with spawn(World.benchmark, 1) as web:
        (source,) = sources(web).values()
        web.publish_each()
        found = await probe(source, FETCH)
        assert (len(found.mentions), web.funnel.mentions) == (25, 26)
        assert 75_000 < len(found.payloads[0].body) < 100_000
        web.fault("*", "status", 503)
        await probe(source, FETCH)
        assert web.take_statuses() == {200: 1, 503: 1}
