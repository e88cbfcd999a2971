"""A small blog page, built around the part that a test is about."""

import json

PARAGRAPHS = [
    f"In step {n} the scheduler takes a task from its queue, runs it until it yields, and then "
    f"records how long that took, so that the next {n + 1} steps can be planned more fairly."
    for n in range(1, 11)
]
TEXT = "\n\n".join(PARAGRAPHS)
PROSE = "".join(f"<p>{paragraph}</p>" for paragraph in PARAGRAPHS)


def prose(start, stop):
    return "".join(f"<p>{paragraph}</p>" for paragraph in PARAGRAPHS[start:stop])


def page(content, title="Fair queues", head=""):
    links = "".join(f"<li><a href=/{n}>Another story, number {n}</a>" for n in range(6))
    return f"""<!doctype html><html lang=en-GB><title>{title} | Notes</title>{head}
        <header><a href=/>Notes</a><nav><ul>{links}</ul></nav></header>
        <div class=wrap><article><h1>{title}</h1>{content}</article>
        <div class=sidebar><h3>Popular posts</h3><ul>{links}</ul></div></div>
        <footer>© Notes</footer>""".encode()


def json_ld(**fields):
    data = json.dumps(
        {"@graph": [{"@type": "BlogPosting", **fields}, {"@id": "#a", "name": "Ann"}]}
    )
    return f'<script type="application/ld+json">{data}</script>'
