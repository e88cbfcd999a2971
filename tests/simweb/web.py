"""A world, served: feeds, pages, Hacker News, profiles, and the configuration that polls them."""

import json
import zlib
from email.utils import format_datetime
from urllib.parse import urlsplit

from tests.simweb import render
from tests.simweb.server import Answer, Server
from tests.simweb.world import World

API_KEY = "sinac_simulated"
ROBOTS = "User-agent: *\nDisallow: /private/\n"

_MAX_HOSTS = 250  # each is a listening socket; beyond that, sites share them
_HTML = "text/html; charset=utf-8"


class SimWeb(Server):
    """Host 0 has the profile API and the webhook. Routes that are set override the world's."""

    def __init__(self, world=None, **options):
        super().__init__(**options)
        self.world = world or World()
        self._hosts = {name: n % _MAX_HOSTS + 1 for n, name in enumerate(self.world.sites)}
        self._feeds = {}

    def site_url(self, site, path=""):
        return self.url(path, self._hosts[site.name])

    def article_url(self, article):
        return self.site_url(article.site, article.path)

    @property
    def feeds(self):
        """Each feed's URL, by its source's name."""
        sites = [site for site in self.world.sites.values() if site.kind != "hackernews"]
        return {site.name: self.site_url(site, f"/{site.name}/feed") for site in sites}

    def sources(self):
        """The `[sources]` table."""
        sources = dict(self.feeds)
        for site in self.world.sites.values():
            if site.polled_as != "feed":
                url = self.site_url(site, f"/{site.name}/{site.polled_as}")
                sources[site.name] = {"type": site.polled_as, "url": url}
        if site := self.world.sites.get("hacker-news"):
            base_url = self.site_url(site, "/v0")
            sources[site.name] = {"type": "hackernews", "base_url": base_url, "limit": 500}
        for platform in ("instagram", "tiktok") if self.world.followers else ():
            sources[platform] = {
                "type": platform,
                "username": list(self.world.followers),
                "base_url": self.url("/v1"),
                "api_key": API_KEY,
            }
        return sources

    def config(self, **tables):
        """A `config.toml` that polls this web at full speed. Keywords add to its tables."""
        config = {
            "fetch": {"host_delay": "0s", "backoff": "0.05s", "allow_private": ["127.0.0.0/8"]},
            "budgets": {"default": {"rate": "1000000/min"}},
            "web": {"listen": False},
            "alerts": {"webhook": self.webhook()},
            "sources": self.sources(),
        }
        for name, table in tables.items():
            config[name] = config.get(name, {}) | table
        return "\n".join(
            f"[{name}]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in table.items())
            for name, table in config.items()
        )

    def default(self, url, request):
        path = urlsplit(url).path
        first, _, rest = path[1:].partition("/")
        answer = None
        if path == "/robots.txt":
            answer = Answer(ROBOTS, type="text/plain")
        elif first == "v0":
            answer = self._hackernews(rest.removesuffix(".json"))
        elif first == "v1":
            answer = self._profile(rest, request)
        elif article := self.world.articles.get(path):
            answer = Answer(render.page(article, self.world.page_size, self.site_url), type=_HTML)
        elif site := self.world.sites.get(first):
            answer = self._listing(site, rest, int(request.query.get("paged", 1)))
        return answer or super().default(url, request)

    def listed(self, site, page=1):
        """The items on one page of the site's list, the newest first."""
        size = site.window or self.world.window or len(site.items)
        return site.items[::-1][(page - 1) * size : page * size]

    def _listing(self, site, name, page):
        match name:
            case "feed" if page == 1:
                return self.feed(site)
            case "feed" if items := self.listed(site, page):
                body = render.feed(site, items, self.site_url)
                return Answer(body, type=render.FEED_TYPES[site.format])
            case "page":
                return Answer(render.index(site, self.listed(site), self.site_url), type=_HTML)
            case "sitemap":
                urls = [self.site_url(site, f"/{site.name}/posts.xml")]
                return Answer(render.sitemap(urls, is_index=True), type="application/xml")
            case "posts.xml":
                urls = [self.article_url(item.article) for item in site.items]
                return Answer(render.sitemap(urls), type="application/xml")
            case "":
                return Answer(render.home(site, self.site_url), type=_HTML)
        return None

    def feed(self, site):
        """The site's feed as it stands, rendered again only when it has changed."""
        state = (len(site.items), site.format, site.validators, site.full_text)
        if self._feeds.get(site, (None,))[0] != state:
            items = self.listed(site)
            body, headers = render.feed(site, items, self.site_url), {}
            if site.validators in ("etag", "both"):
                headers["ETag"] = f'"{zlib.crc32(body):08x}"'
            if site.validators in ("last-modified", "both") and items:
                headers["Last-Modified"] = format_datetime(items[0].published_at, usegmt=True)
            self._feeds[site] = state, Answer(body, 200, headers, render.FEED_TYPES[site.format])
        return self._feeds[site][1]

    def _hackernews(self, name):
        site = self.world.sites.get("hacker-news")
        items = {f"item/{item.id}": item for item in self.listed(site)} if site else {}
        if name in ("topstories", "beststories", "newstories"):
            order = (lambda i: -i.id) if name == "newstories" else (lambda i: -i.score)
            return Answer([item.id for item in sorted(items.values(), key=order)])
        if name in ("askstories", "showstories", "jobstories"):
            return Answer([])
        if item := items.get(name):
            return Answer(render.hackernews_item(item, self.site_url))
        return Answer("null", type="application/json")

    def _profile(self, path, request):
        platform, _, name = path.partition("/profile/")
        if request.headers.get("X-Api-Key") != API_KEY:
            return Answer({"message": "Invalid API key."}, 401)
        if platform not in ("instagram", "tiktok") or name not in self.world.followers:
            return Answer({"message": "Profile not found."}, 404)
        return Answer(render.profile(platform, name, self.world.followers[name]))


def _toml(value):
    if isinstance(value, dict):
        pairs = ", ".join(f"{json.dumps(key)} = {_toml(inner)}" for key, inner in value.items())
        return f"{{ {pairs} }}"
    return json.dumps(value)
