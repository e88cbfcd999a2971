from datetime import timedelta

import pytest

from devtrends.analysis.ranking import VotingMention, rank
from tests.support import START


def seen(story, source, engagement=None, hours=1):
    site = source.partition("/")[0]
    return VotingMention(story, source, site, engagement, START - timedelta(hours=hours))


def scores(*mentions, **usual):
    return {ranked.story: ranked.score for ranked in rank(mentions, usual, START)}


def test_independent_sources_add_up_and_lists_of_one_service_do_not():
    got = scores(seen(1, "a"), seen(1, "b"), seen(2, "hn/top"), seen(2, "hn/best"), seen(3, "c"))
    assert got[1] == pytest.approx(2 * got[3])
    assert got[2] == got[3]


def test_engagement_counts_against_what_is_usual_on_its_source():
    got = scores(seen(1, "big", 200), seen(2, "small", 40), seen(3, "blog"), big=200, small=4)
    assert got[2] > got[1] == got[3]


def test_no_count_is_worth_more_than_the_cap_or_less_than_the_floor():
    got = scores(seen(1, "a", 2**63), seen(2, "b", -50), seen(3, "c"), a=0, b=900)
    assert (got[1] / got[3], got[2] / got[3]) == pytest.approx((5, 0.5))


def test_of_equal_stories_the_first_listed_wins():
    assert list(scores(*(seen(n, "undated") for n in (2, 1, 3)))) == [1, 2, 3]


def test_age_lowers_a_score():
    got = scores(seen(1, "a", hours=1), seen(2, "b", hours=30), seen(3, "c", hours=90_000))
    assert got[1] > got[2] > got[3] > 0


@pytest.mark.parametrize("busy", [["hn"], ["hn/top", "hn/new"], ["hn", "mirror"]])
def test_a_busy_source_cannot_fill_the_page(busy):
    flood = [seen(n, source, 300) for n in range(10, 400) for source in busy]
    got = scores(*flood, seen(1, "blog", hours=24), **dict.fromkeys(busy, 300))
    assert 1 in list(got)[:20]


def test_a_blog_post_of_three_days_ago_makes_the_first_ten_beside_a_flood():
    got = scores(*(seen(n, "hn", hours=0) for n in range(10, 400)), seen(1, "blog", hours=72))
    assert 1 in list(got)[:10]
