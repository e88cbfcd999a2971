"""A world's sites as feeds and pages. `url` turns a site and a path into a URL."""

import json
import random
from email.utils import format_datetime
from functools import cache
from html import escape

from tests.simweb import prose

FEED_TYPES = {
    "rss": "application/rss+xml; charset=utf-8",
    "atom": "application/atom+xml; charset=utf-8",
    "json": "application/feed+json",
}


def link(item, url):
    return url(item.article.site, item.article.path) + (f"?{item.query}" if item.query else "")


def feed(site, items, url):
    home = url(site, f"/{site.name}/")
    rows = [(item, link(item, url), *_text(site, item)) for item in items]
    return {"rss": _rss, "atom": _atom, "json": _json}[site.format](site, home, rows).encode()


def _text(site, item):
    """An item's summary, and its whole text if the feed has that."""
    if site.kind == "links":
        return f"<p>From {item.article.site.title}, with {item.score} votes.</p>", None
    html = item.article.html
    summary = html.partition(". ")[0].partition("</p>")[0] + " […]</p>"
    return summary, html if site.full_text else None


def _rss(site, home, rows):
    items = "".join(
        f"<item><title>{escape(item.article.title)}</title><link>{escape(link)}</link>"
        f'<guid isPermaLink="false">{site.name}-{item.id}</guid>'
        f"<pubDate>{format_datetime(item.published_at, usegmt=True)}</pubDate>"
        f"<description>{escape(summary)}</description>"
        + (f"<content:encoded><![CDATA[{html}]]></content:encoded>" if html else "")
        + "</item>\n"
        for item, link, summary, html in rows
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<rss version="2.0" xmlns:content="http://purl.org/rss/1.0/modules/content/"><channel>'
        f"<title>{site.title}</title><link>{home}</link>"
        f"<description>Posts from {site.title}</description>\n{items}</channel></rss>\n"
    )


def _atom(site, home, rows):
    entries = "".join(
        f'<entry><title>{escape(item.article.title)}</title><link href="{escape(link)}"/>'
        f"<id>urn:{site.name}:{item.id}</id><published>{item.published_at.isoformat()}</published>"
        f"<updated>{item.published_at.isoformat()}</updated>"
        f'<summary type="html">{escape(summary)}</summary>'
        + (f'<content type="html">{escape(html, quote=False)}</content>' if html else "")
        + "</entry>\n"
        for item, link, summary, html in rows
    )
    updated = f"<updated>{rows[0][0].published_at.isoformat()}</updated>" if rows else ""
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<feed xmlns="http://www.w3.org/2005/Atom">'
        f'<title>{site.title}</title><link href="{home}"/><id>urn:{site.name}:feed</id>{updated}'
        f"<author><name>{site.title}</name></author>\n{entries}</feed>\n"
    )


def _json(site, home, rows):
    items = [
        {
            "id": str(item.id),
            "url": link,
            "title": item.article.title,
            "date_published": item.published_at.isoformat(),
            "content_html": html or summary,
        }
        for item, link, summary, html in rows
    ]
    version = "https://jsonfeed.org/version/1.1"
    return json.dumps(
        {"version": version, "title": site.title, "home_page_url": home, "items": items}
    )


def hackernews_item(item, url):
    return {
        "id": item.id,
        "type": "story",
        "by": f"user{item.id % 977}",
        "time": int(item.published_at.timestamp()),
        "title": escape(item.article.title),
        "url": link(item, url),
        "score": item.score,
        "descendants": item.score // 3,
    }


def profile(platform, name, followers):
    """As ScrapingIsNotACrime gives it."""
    own = {
        "instagram": {"full_name": name.title(), "medias": 212},
        "tiktok": {"nickname": name.title(), "hearts": 48_200, "videos": 57},
    }
    data = {
        "id": str(int.from_bytes(name.encode()) % 10**11),
        "username": name,
        "bio": "Tools for developers.",
        "followers": followers,
        "following": 41,
        "is_private": False,
        "is_verified": False,
    }
    return {"message": "Profile retrieved successfully.", "data": data | own[platform]}


def page(article, size, url):
    """The article among menus, teasers and scripts, in about `size` bytes."""
    site, title = article.site, escape(article.title)
    credit = ""
    if article.original:
        credit = f"<p><em>This article first appeared on {article.original.site.title}.</em></p>"
    others = "".join(
        f'<li class="card"><a href="{item.article.path}">{escape(item.article.title)}</a></li>'
        for item in site.items[:5]
    )
    return (
        f"{_head(site, f'{title} | {site.title}', url(site, article.path))}"
        f'<body><header><a href="/{site.name}/">{site.title}</a><nav>{_menu(size // 1000)}</nav>'
        f'</header><main><article><h1>{title}</h1><time datetime="'
        f'{article.published_at.isoformat()}">{article.published_at:%d %B %Y}</time>'
        f'<div class="post-content">{article.html}{credit}</div></article>'
        f'<aside class="related"><h2>More to read</h2><ul>{others}</ul></aside></main>'
        f'<div class="cookie-banner">We use cookies to count visits. <button>Accept</button></div>'
        f"<footer>{_menu(size // 2000)}<p>© {site.title}</p></footer>"
        f"<script>{_script(size * 7 // 10)}</script></body></html>"
    )


def home(site, url):
    head = _head(site, site.title, url(site, f"/{site.name}/"))
    return f"{head}<body><h1>{site.title}</h1></body></html>"


def index(site, items, url):
    cards = "".join(
        f'<article class="card"><h2><a href="{item.article.path}">{escape(item.article.title)}</a>'
        f'</h2><time datetime="{item.published_at.isoformat()}">{item.published_at:%d %B %Y}</time>'
        "</article>"
        for item in items
    )
    head = _head(site, site.title, url(site, f"/{site.name}/page"))
    return f"{head}<body><nav>{_menu(8)}</nav><main><h1>Posts</h1>{cards}</main></body></html>"


def sitemap(urls, *, is_index=False):
    root, tag = ("sitemapindex", "sitemap") if is_index else ("urlset", "url")
    rows = "".join(f"<{tag}><loc>{escape(url)}</loc></{tag}>" for url in urls)
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{rows}</{root}>'


def _head(site, title, canonical):
    media_type = FEED_TYPES[site.format].partition(";")[0]
    return (
        f'<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title>{title}</title>'
        f'<link rel="canonical" href="{canonical}">'
        f'<link rel="alternate" type="{media_type}" href="/{site.name}/feed"></head>'
    )


@cache
def _menu(length):
    rows = "".join(
        f'<li class="menu-item menu-item-{n}"><div class="flex items-center gap-2"><a class="link '
        f'text-sm" href="/archive/{n}"><svg width="16" height="16"><use href="#icon"/></svg>'
        f"<span>Archive {n}</span></a></div></li>"
        for n in range(length)
    )
    return f'<ul class="menu">{rows}</ul>'


@cache
def _script(size):
    return prose.script(random.Random(0), size)
