"""Pages written after the markup of common generators and sites."""

from datetime import UTC, datetime

URL = "https://acme.example/news/"
POSTS = [
    ("faster-builds", "Builds are now twice as fast", datetime(2026, 3, 14, tzinfo=UTC)),
    ("queues", "On queues", datetime(2026, 2, 20, tzinfo=UTC)),
    ("postgres-18", "What we learned from Postgres 18", datetime(2026, 1, 17, tzinfo=UTC)),
    ("series-b", "Announcing our Series B", datetime(2025, 12, 13, tzinfo=UTC)),
]
SUMMARY = "We explain how it came about, and what it means for your own work."
MENU = "".join(
    f'<li><a href="/{path}">{label}</a></li>'
    for path, label in [
        ("solutions/data-teams", "Acme for data and platform teams"),
        ("solutions/public-sector", "Acme for the public sector"),
        ("why-acme", "Why teams choose Acme today"),
        ("about", "About us"),
    ]
)


def page(main, title="News | Acme"):
    return (
        f"<!doctype html><title>{title}</title><header><a href='/'>Acme</a><ul>{MENU}</ul></header>"
        f"{main}<div class='site-footer'><ul>{MENU}</ul><p>© 2026 Acme</p></div>"
    )


def each(template, posts=POSTS):
    return "".join(
        template.format(
            href=f"/news/{slug}",
            away=f"https://{slug}.example.org/",
            title=title,
            iso=f"{date:%Y-%m-%d}",
            date=f"{date:%B} {date.day}, {date.year}",
            summary=SUMMARY,
            n=date.day,
        )
        for slug, title, date in posts
    )


DATED = {
    "jekyll": "<ul class=post-list>"
    + each("<li><span class=post-meta>{date}</span><h3><a href={href}>{title}</a></h3></li>")
    + "</ul><p>subscribe <a href=/feed.xml>via RSS</a></p>",
    "hugo, an empty link over the card": each(
        "<article class=post-entry><header class=entry-header><h2>{title}</h2></header>"
        "<div><p>{summary}</p></div><footer><span title='{iso} 00:00:00 +0000 UTC'>{date}</span>"
        "</footer><a class=entry-link aria-label='post link to {title}' href={href}></a></article>"
    ),
    "wordpress": each(
        "<article class='post-{n} tag-menu'><h2 class=entry-title><a href={href}>{title}</a></h2>"
        "<time class=updated datetime=2026-06-01></time><time datetime={iso}>a while ago</time>"
        "<a rel=author href=/author/jo{n}/>Jo van der Berg {n}</a><p>{summary} <a href={away}>"
        "Our partner number {n} has more to say</a></p><a href={href}#more>Continue reading</a>"
        "<a href={href}#comments>{n} comments</a></article>"
    )
    + "<aside><h2>Popular</h2><ul>"
    + each("<li><a href={href}-old>An older post about {title}</a></li>")
    + "</ul></aside><a href=/news/page/2/>Older posts</a>",
    "the card is one link": each(
        "<a href={href}><img src=x.png><div><span>Product</span><h3>{title}</h3><p>{summary}</p>"
        "<div>{date}</div></div></a>"
    ),
    "rows of spans": "<ul>"
    + each("<li><a href={href}><time>{date}</time><span>Policy</span><span>{title}</span></a></li>")
    + "</ul>",
    "read more": each(
        "<div><h3>{title}</h3><p>{date}</p><p>{summary}</p><a href={href}>Read more →</a></div>"
    ),
    "a definition list": "<dl>" + each("<dt>{iso}<dd><a href={href}>{title}</a>") + "</dl>",
    "bare lines": "<p>" + each("{iso}: <a href={href}>{title}</a><br>") + "</p>",
    "a table": "<table>" + each("<tr><td>{date}<td><a href={href}>{title}</a>") + "</table>",
    "headings in a row": each("<h2><a href={href}>{title}</a></h2><p>{date}</p><p>{summary}</p>"),
    "under their dates": each("<h3>{date}</h3><ul><li><a href={href}>{title}</a></ul>"),
    "by year": "".join(
        f"<h2>{year}</h2><ul>{each('<li>{iso} <a href={href}>{title}</a>', posts)}</ul>"
        for year, posts in [(2026, POSTS[:3]), (2025, POSTS[3:])]
    ),
    "one is featured": each(
        "<section class=hero><h1><a href={href}>{title}</a></h1><p>{date}</p></section>", POSTS[:1]
    )
    + "<div class=grid>"
    + each("<div class=card><h3><a href={href}>{title}</a></h3>{date}</div>", POSTS[1:])
    + "</div>",
    "with a sponsored card": each("<article><h2><a href={href}>{title}</a></h2>{date}</article>")
    + "<article><h2><a href=https://ads.example/1>Buy our fine cloud today</a></h2>Sponsored"
    + "</article><div>This page was made in 35 ms by the server number 7.</div>",
    "with an advert": "<div class='layout has-sidebar'>"
    + each("<div><h2><a href={href}>{title}</a></h2>{date}</div>")
    + "<div class=ad-slot><h2><a href=https://ads.example/1>Buy our fine cloud today</a></h2></div>"
    + "</div>",
}

AGGREGATORS = {
    "hacker news": "<table>"
    + each(
        "<tr class=athing><td><a href=vote?id={n}><div></div></a><td class=title><span "
        "class=titleline><a href={away}>{title}</a> (<a href=from?site={n}>site{n}.org</a>)</span>"
        "<tr><td><td class=subtext>{n} points by <a href=user?id=u{n}>u{n}</a> <span "
        "title='{iso}T00:00:00 1772968016'><a href=item?id={n}>{n} hours ago</a></span> | "
        "<a href=hide?id={n}>hide</a> | <a href=item?id={n}>{n}&nbsp;comments</a><tr class=spacer>"
    )
    + "<tr><td><td class=title><a href=?p=2>More</a></table>",
    "lobsters": "<ol>"
    + each(
        "<li class=story><div><a href=/login>{n}</a><span class=link><a class=u-url href={away}>"
        "{title}</a></span><a class=tag href=/t/t{n}>t{n}</a> <a href=/domains/d{n}.org>d{n}.org"
        "</a><div class=byline>via <a href=/~u{n}>u{n}</a> <time datetime='{iso} 00:00:00'>{n} "
        "hours ago</time> | <a href=https://archive.example/{n}>Archive.org</a> | "
        "<a href=/s/a{n}/the_story_in_words>{n} comments</a></div></div></li>"
    )
    + "</ol>",
    "old reddit": "<div class=side><a href=/r/x/wiki/rules>Please read our rules first</a></div>"
    + each(
        "<div class='thing id-{n}'><a class=thumbnail href={away}></a><div class=entry>"
        "<p class=title><a class=title href={away}>{title}</a> "
        "(<a href=/domain/d{n}.org/>d{n}.org</a>)</p>"
        "<p>submitted <time datetime={iso}>{n} hours ago</time> by <a href=/user/u{n}>u{n}</a></p>"
        "<ul><li><a href=/r/x/comments/{n}/a_story_in_words/>{n} comments</a></ul></div></div>"
    ),
    "with further coverage": each(
        "<div class=cluster><cite><a href=https://paper{n}.example/>Paper {n}</a></cite><strong>"
        "<a class=headline href={away}>{title}</a></strong> <time datetime={iso}></time><div>More: "
        "<a href=https://b.example/{n}>The Daily Other {n}</a>, "
        "<a href=https://c.example/{n}>Weekly Third {n}</a></div></div>"
    ),
    "a link blog": "<ul>"
    + each(
        "<li><a href={away}>{title}</a> <a href={away}paper.pdf>[pdf {n}]</a> "
        "<small>{iso}</small></li>"
    )
    + "</ul>",
}

WITHOUT_A_LIST = {
    "menus alone": "<main><h1>News</h1><p>We are moving our news to a new home.</p></main>",
    "plain links": "<div><a href=/about>About our company</a><a href=/pricing>Plans and pricing</a>"
    "<a href=/platform>Platform</a><a href=/enterprise>For enterprises</a>"
    "<a href=https://x.com/acme>Follow us on X</a><a href=/partners>Our partners</a></div>",
    "product cards": "<main>"
    + "".join(f"<div><h3><a href=/{n}>{n}</a></h3></div>" for n in ("Compute", "Storage", "Mail"))
    + "</main>",
    "prose": "<main>"
    + each("<p>{summary} Those who want more can see <a href={away}>{title}</a> for it.</p>")
    + "</main>",
    "prices": "".join(f"<div><b>{n}.99</b><p>{SUMMARY}</p></div>" for n in (29, 19, 9)),
    "calls to action": "<div><a href=/platform>Learn more about our platform</a>"
    "<a href=/demo>Book a demo with us</a><a href=/community>Join our developer community</a>"
    "</div>",
    "a manual": "".join(f"<h2>1.{n} Chapter {n}</h2><p>{SUMMARY}</p>" for n in range(1, 5)),
}

RELEASES = [("2.1.0", POSTS[0][2]), ("2.0.1", POSTS[1][2]), ("2.0.0", POSTS[2][2])]


def releases(template):
    return "".join(
        template.format(
            v=version,
            id=version.replace(".", "-"),
            iso=f"{date:%Y-%m-%d}",
            date=f"{date:%B} {date.day}, {date.year}",
            level=3 if version == "2.0.1" else 2,
            notes=f"<ul><li>Mended fault {version}x, which <a href=https://github.com/a/b/pull/"
            f"{date.day}>made the whole export stop on day {date.day}</a>.</li></ul>",
        )
        for version, date in RELEASES
    )


VERSIONED = {
    "keep a changelog": "<h1>Changelog</h1><h2>[Unreleased]</h2><p>Soon.</p>"
    + releases(
        "<h2 id=v{id}><a href=https://github.com/a/b/compare/{v}>{v}</a> - {iso}</h2>"
        "<h3>Fixed</h3>{notes}"
    ),
    "conventional": releases("<h{level}>{v} ({iso})</h{level}><h3>Bug Fixes</h3>{notes}"),
    "sphinx": "<section><h1>Changes</h1><section><h2>Version 2.2.0</h2><p>Unreleased</p>"
    "<p>Soon.</p></section>"
    + releases(
        "<section id=version-{id}><h2>Version {v}<a class=headerlink href=#version-{id}>¶</a></h2>"
        "<p>Released {iso}</p>{notes}<section><h3>Upgrading to Python 3.12</h3></section></section>"
    )
    + "</section>",
    "mkdocs": "<article>"
    + releases("<h2 id={id}>{v} <small>{date}</small><a href=#{id}>¶</a></h2>{notes}")
    + "</article>",
    "docusaurus": "<main><div class=markdown>"
    + releases("<h2 id={id}>Widget {v}<a href=#{id}>&#8203;</a></h2><p><em>{date}</em></p>{notes}")
    + "</div><div class=table-of-contents>"
    + releases("<a href=#{id}>{v}</a>")
    + "</div></main>",
    "github's rendering": releases(
        "<div class=markdown-heading><h2>{v} ({iso})</h2><a id=user-content-{id} href=#{id}></a>"
        "</div>{notes}"
    ),
    "labels": releases(
        "<div class=update id={id}><div><div>{v}</div><div>{date}</div></div>"
        "<div>{notes}</div></div>"
    ),
    "folded": releases("<details><summary>v{v} – {date}</summary>{notes}</details>"),
}

BY_DATE = {
    "date headings": each("<h3 id=d{n}>{date}</h3><h4>{title}</h4><p>{summary}</p>"),
    "articles": each(
        "<article><time datetime={iso}>{date}</time><h2>{title}</h2>{summary}</article>"
    ),
    "a date under each": each("<h2>{title}</h2><p>{date}</p><p>{summary}</p>"),
    "two columns": each("<div><div>{date}</div><div><h2>{title}</h2><p>{summary}</p></div></div>"),
}
