import re
from pathlib import Path

import pytest

from devtrends.config.loading import parse_config
from devtrends.model import ConfigError
from devtrends.sources import TYPE_NAMES, source_class
from tests.sources.harness import configure, saved


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("instagram", {}, "username: is required"),
        ("tiktok", {"username": "https://tiktok.com/@ada"}, "write the bare name"),
        ("x", {"username": "a, b"}, "write the bare name"),
        ("x", {"username": ".."}, "is not a name"),
        ("github", {}, "repo: is required"),
        ("github", {"repo": "engine"}, "owner/name"),
        ("github", {"username": "ada"}, "needs profile = true"),
        ("mastodon", {"tag": "a", "username": "b"}, "exactly one of"),
        ("mastodon", {"username": ["a@b.example", "c@d.example"], "token": "t"}, "several servers"),
        ("lobsters", {"tag": "rust", "list": "newest"}, "remove list or tag"),
        ("reddit", {}, "subreddit: is required"),
        ("json", {"url": "https://a.example", "fields": {"titel": "t"}}, "unknown field"),
        ("json", {"url": "https://a.example", "optional": ["body"]}, "not a key of fields"),
        ("json", {"url": "https://a.example", "paging": "cursor"}, "go together"),
    ],
)
def test_options_that_cannot_work_are_named(name, options, said):
    with pytest.raises(ConfigError, match=re.escape(said)):
        configure(name, **options)


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("instagram", {"username": "a"}, "api_key"),
        ("youtube", {"username": "a", "api_key": ""}, "api_key"),
        ("x", {"username": "a"}, "token"),
        ("reddit", {"subreddit": "a", "client_id": "b"}, "client_secret.*closing its API"),
    ],
)
async def test_a_missing_credential_fails_its_source_alone(stand_in, poller, name, options, said):
    found = await poller(name, **options)()
    assert (found.outcome, stand_in.log) == ("failed", [])
    assert re.search(said, found.error)


@pytest.mark.parametrize("name", ["x", "bluesky", "mastodon", "youtube", "tiktok"])
def test_an_address_outlasts_a_growing_list_of_accounts(name):
    one, two, other = (configure(name, username=n).address for n in (["a"], ["a", "b"], ["b"]))
    assert one == two != other


def test_a_credential_may_come_as_a_header():
    assert not configure("x", username="a", headers={"authorization": "Bearer b"}).unusable


def test_youtube_counts_are_kept_as_long_as_its_terms_allow_unless_lifted():
    assert configure("youtube", username="a").keep.days == 30
    assert configure("youtube", username="a", keep="").keep is None


def test_an_account_is_asked_for_once_however_it_is_spelled():
    assert configure("tiktok", username="@Ada", usernames=["ada", "bob"]).accounts == ("ada", "bob")


def test_the_recipes_in_the_manual_load_and_cover_every_service(monkeypatch):
    docs = Path(__file__).parents[2] / "docs"
    manual = (docs / "sources.md").read_text() + (docs / "sites.md").read_text()
    for name in re.findall(r"\$\{(\w+)\}", manual):
        monkeypatch.setenv(name, "a-credential")
    types = set()
    for recipe in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL):
        for source in parse_config(recipe, source_class, TYPE_NAMES).sources.values():
            assert not source.unusable
            types.add(source.type)
    assert types >= set(TYPE_NAMES) - {"rss", "atom", "newsletter"}


def test_the_example_of_a_new_type_works():
    manual = (Path(__file__).parents[2] / "docs/adding-a-source.md").read_text()
    example = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], example)
    story = {"id": 1, "link": "https://a.example/", "title": "A", "created": "2026-03-01"}
    assert saved(example["Gazette"](), {"stories": [story]}).mentions[0].title == "A"
