"""Two communities to post on, and a webhook that hears what the pipeline makes of it."""

from datetime import timedelta

import pytest

from tests.samples import api
from tests.simweb import Server

FIELDS = {name: name for name in ("id", "url", "title", "published_at", "score", "content")}


class Desk:
    def __init__(self, rig, web):
        self.rig, self.web, self.hook = rig, web, web.webhook()
        self.posts = {"a": {}, "b": {}}
        self._heard = 0

    def configure(self, source=None, **tables):
        """`source` has options for both. Whatever names no channel goes to the webhook."""
        sources = {
            name: api(self._serve(name, host), fields=FIELDS, **source or {})
            for host, name in enumerate(self.posts, start=1)
        }
        for kind in {"watches", "digests"} & tables.keys():
            tables[kind] = {name: {"to": "hook"} | each for name, each in tables[kind].items()}
        tables["channels"] = {"hook": self.hook} | tables.get("channels", {})
        self.rig.configure(sources, **tables)

    def _serve(self, name, host):
        return self.web.serve("/", lambda _: {"posts": [*self.posts[name].values()]}, host=host)

    def post(self, title, on="a", *, hours=0, **fields):
        """Post it, or change it."""
        new = {
            "id": title,
            "title": title,
            "url": f"http://a.test/{title.replace(' ', '-')}",
            "published_at": (self.rig.clock.now() - timedelta(hours=hours)).isoformat(),
            "score": 5,
            "content": "",
        }
        self.posts[on][title] = self.posts[on].get(title, new) | fields

    async def poll(self, **later):
        """One round. Returns the titles in each notice that arrived."""
        await self.rig.poll(**later)
        return self.heard()

    def heard(self):
        seen = self.web.seen(self.hook)
        self.notices, self._heard = [each.json() for each in seen[self._heard :]], len(seen)
        return [sorted(story["title"] for story in each["stories"]) for each in self.notices]

    async def story(self, title):
        return await self.rig.value("SELECT story_id FROM entries WHERE title = $1", title)


@pytest.fixture(name="desk")
async def open_desk(rig):
    async with Server() as web:
        yield Desk(rig, web)
