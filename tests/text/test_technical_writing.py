"""Markup as real generators write it says the same in text, in a page and in a feed's item."""

import pytest

from devtrends.text.article import extract
from devtrends.text.html.markup import html_to_text, read_html
from tests.text.article.pages import PARAGRAPHS, PROSE, page, prose

SQUARE = "<msup><mi>n</mi><mn>2</mn></msup>"
KATEX_HTML = (
    '<span class="katex-html" aria-hidden="true"><span class="base"><span class="mord">'
    '<span class="mord mathnormal">n</span><span class="msupsub"><span class="vlist-t">'
    '<span class="vlist-r"><span class="vlist"><span><span class="pstrut"></span>'
    '<span class="sizing">2</span></span></span></span></span></span></span></span></span>'
)
KATEX = (
    f'<span class="katex"><span class="katex-mathml"><math><semantics>{SQUARE}<annotation '
    f'encoding="application/x-tex">n^2</annotation></semantics></math></span>{KATEX_HTML}</span>'
)
INLINE = {
    "10<sup>6</sup> rows": "10^6 rows",
    "10<sup>−3</sup> s, 2<sup><i>n</i>+1</sup>, x<sup>2</sup>y": "10^−3 s, 2^(n+1), x^(2)y",
    "2<sup>2<sup>n</sup></sup> and <code>2<sup>32</sup></code>": "2^(2^n) and 2^32",
    '<a href="/wiki/Million">10<sup>6</sup></a>': "10^6",
    "the 1<sup>st</sup> Java<sup>TM</sup> and C<sup>®</sup>": "the 1st Java™ and C®",
    "1<sup>1</sup>/<sub>2</sub> cups": "1 1/2 cups",
    "CO<sub>2</sub>, x<sub>i</sub>, log<sub>2</sub>8, 101<sub>2</sub>": "CO₂, x_i, log_(2)8, 101_2",
    '10<span style="vertical-align:super">6</span>': "10^6",
    "fast.<sup>2</sup> Then": "fast.[2] Then",
    '3.12<sup id="fnref:1"><a href="#fn:1" class="footnote-ref">1</a></sup>': "3.12[1]",
    '3.12<a href="#fn1" class="footnote-ref" role="doc-noteref"><sup>1</sup></a>': "3.12[1]",
    '3.12<a class="footnote-anchor" href="#footnote-1" target="_self">1</a>': "3.12[1]",
    '3.12<sup class="reference"><a href="#cite_note-1"><span>[</span>1<span>]</span></a></sup>': (
        "3.12[1]"
    ),
    '3.12<sup><a href="#a">1</a></sup><sup><a href="#b">2</a></sup>': "3.12[1][2]",
    '3<label class="margin-toggle sidenote-number"></label><span class="sidenote">4 now</span>': (
        "3 (4 now)"
    ),
    '3.12<a href="#x" role="doc-noteref">4</a> <a href="#notes">API</a>': "3.12[4] API",
    '<img alt="$z^2$"> on Linux <img alt="yes">, Mac': "$z^2$ on Linux yes, Mac",
    "<math><mfrac><mn>1</mn><mrow><mi>a</mi><mi>b</mi></mrow></mfrac></math>": "1/(ab)",
    "<del>40</del><ins>25</ins> dollars": "~~40~~ 25 dollars",
    "<s>very <b>safe</b> </s>unsafe, <strike>a</strike>": "~~very safe~~ unsafe, ~~a~~",
    '<span style="text-decoration: line-through">$40</span>$25': "~~$40~~ $25",
    '<span class="line-through">10<sup>6</sup></span> 10': "~~10^6~~ 10",
    KATEX: "n^2",
    f'<span class="katex">{KATEX_HTML}</span>': "n^2",
    f'<mjx-container class="MathJax"><svg><g></g></svg><mjx-assistive-mml><math>{SQUARE}</math>'
    "</mjx-assistive-mml></mjx-container>": "n^2",
    '<span class="MathJax_Preview">n^2</span><span class="MathJax"><nobr>n2</nobr></span>'
    '<script type="math/tex">n^2</script>': "n^2",
    '<script type="math/tex">a < b</script>': "a < b",
    "<math><mn>2</mn><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mn>4</mn></mfrac></math>": (
        "2 (a+1)/4"
    ),
    "<math><msqrt><mn>2</mn></msqrt><mo>≠</mo><msub><mi>x</mi><mn>1</mn></msub></math>": "√2≠x_1",
    '<span class="mwe-math-element"><span style="display: none;"><math alttext="{\\displaystyle '
    'k+1}"><mi>k</mi></math></span><img alt="{\\displaystyle k+1}"></span>': "k+1",
    '<img class="latex" src="https://s0.wp.com/latex.php?latex=x" alt="x^2">': "x^2",
    '<img class="math" src="_images/math/1.png" alt="a_1">': "a_1",
    '<span class="math inline">\\(x^2\\)</span>': "\\(x^2\\)",
    'Linux <img class="wp-smiley" alt="✅"> Mac <img alt="❌"> <img class="emoji" alt=":x:">': (
        "Linux ✅ Mac ❌ :x:"
    ),
    'the <img src="gear.png" alt="Settings"> button': "the Settings button",
    '<span>Ann Ito</span><time>14 Jul</time><span class="badge">new</span>': "Ann Ito 14 Jul new",
    'this<span hidden>not</span><span style="display:none">nor</span>': "this",
}
WARNING = "Draining the queue deletes unfinished jobs for good."
CALLOUTS = {
    "Sphinx": '<div class="admonition warning"><p class="admonition-title">Warning</p><p>{}</div>',
    "MkDocs": '<details class="danger"><summary>Danger</summary><p>{}</details>',
    "Docusaurus": '<div class="theme-admonition alert alert--warning"><div class="heading_Gvgb">'
    'warning</div><div class="admonitionContent_BuS1"><p>{}</div></div>',
    "Starlight": '<aside class="starlight-aside starlight-aside--caution"><p class='
    '"starlight-aside__title">Caution</p><div class="starlight-aside__content"><p>{}</div></aside>',
    "GitHub": '<div class="markdown-alert markdown-alert-warning"><p>Warning<p>{}</div>',
    "Ghost": '<div class="kg-card kg-callout-card"><div class="kg-callout-emoji">💡</div>'
    '<div class="kg-callout-text">{}</div></div>',
    "MDN": '<div class="notecard warning"><p><strong>Warning:</strong> {}</div>',
    "Google": '<aside class="note"><b>Note:</b> {}</aside>',
    "role": '<aside role="note"><p>{}</aside>',
    "no name": "<aside><p><strong>Warning:</strong> {}</aside>",
    "plain aside": "<aside><p>{}</aside>",
    "Bootstrap": '<div class="alert alert-danger" role="alert">{}</div>',
    "Quarto": '<div class="callout"><div class="callout-header">Warning</div><div class='
    '"callout-body"><p>Sign in first.<p>{}</div></div>',
    "banner": '<div class="warning-banner"><p>{}</div>',
}
NOTE = "Slow means about forty seconds for each batch."
FOOTNOTES = {
    "Sphinx": '<aside class="footnote-list"><aside class="footnote" id="n1" role="doc-footnote">'
    '<span class="label">[<a href="#id1" role="doc-backlink">1</a>]</span><p>{}</aside></aside>',
    "Docutils": '<table class="docutils footnote" id="n1"><tr><td>[1]<td>{}</table>',
    "Pandoc": '<section class="footnotes" role="doc-endnotes"><hr><ol><li id="n1"><p>{}'
    '<a href="#fnref1" class="footnote-back">↩︎</a></ol></section>',
    "footer": '<footer class="footnotes"><ol><li id="n1">{} <a href="#fnref1">↩</a></ol></footer>',
    "Substack": '<div class="footnote"><a id="n1" href="#footnote-anchor-1" class='
    '"footnote-number">1</a><div class="footnote-content"><p>{}</div></div>',
    "MediaWiki": '<h2>References</h2><div class="reflist"><ol class="references"><li id="n1"><span '
    'class="mw-cite-backlink"><a href="#r">^</a></span> <span>{}</span></ol></div>',
    "no name": '<hr><aside><p id="n1"><small>1. {}</small></aside>',
}
TABLES = {
    "<tr><th rowspan=2>Engine<th colspan=2>Ops<tr><th>Reads<th>Writes": (
        "| Engine | Ops | |\n| Engine | Reads | Writes |"
    ),
    "<tr><td>a<td rowspan=3>b<td>1<tr><td>c<td>2<tr><td>d": (
        "| a | b | 1 |\n| c | b | 2 |\n| d | b |"
    ),
    "<tr><td rowspan=2 colspan=2>a<td>1<tr><td>2": "| a | | 1 |\n| a | | 2 |",
    "<thead><tr><th rowspan=9>a<th>b<tbody><tr><td rowspan=0>1<td>2<tr><td>3": (
        "| a | b |\n| 1 | 2 |\n| 1 | 3 |"
    ),
    "<tr><td colspan=x>a<td colspan=-1>b<td rowspan=''>c": "| a | b | c |",
    '<tr><td>Linux<td><img alt="Yes"><td><img alt="No">': "| Linux | Yes | No |",
}
STORIES = "".join(f'<li><a href="/{n}">Another story that is worth reading, {n}</a>' for n in "12")
EXTRAS = {
    "hidden": "<p hidden>Another reader is shown this paragraph, which says something else.</p>",
    "styled": '<div style="display: none"><p>Another reader is shown this paragraph only.</div>',
    "class": '<p class="hidden">Another reader is shown this paragraph, and only this one.</p>',
    "noscript": "<noscript>&lt;iframe src=ad.html&gt;Another advert&lt;/iframe&gt;</noscript>",
    "notice": "<noscript><p>Another browser would show you the comments here.</p></noscript>",
    "gallery": '<figure class="wp-block-gallery"><figure><img src=a.png><figcaption>Another photo '
    "of the team at work in the spring.</figure><figure><figcaption>Another one.</figure></figure>",
    "plugin": f'<div class="yarpp yarpp-related"><h3>Related posts:</h3><ol>{STORIES}</ol></div>',
    "recommended": f"<h3>Recommended for you</h3><ul>{STORIES}</ul>",
    "teasers": "<section><h2>You might also like</h2>"
    + 2 * '<div><h3><a href="/a">Another story</a></h3><p>Another team tells how it went.</div>'
    + "</section>",
}
CARDS = {
    "Docusaurus": '<article><a class="card" href="/{0}"><h2>{0}</h2><p>{1}</a></article>',
    "Starlight": '<div class="sl-link-card"><span><a href="/{0}"><span class="title">{0}</span></a>'
    '<span class="description">{1}</span></span></div>',
    "MkDocs": '<div class="card"><p><strong>{0}</strong><hr><p>{1}<p><a href="/{0}">Go</a></div>',
    "Sphinx": '<div class="sd-card"><div class="sd-card-body"><div class="sd-card-title">{0}</div>'
    '<p class="sd-card-text">{1}</div><a href="/{0}"><span>Open</span></a></div>',
    "labelled": '<div class="card"><p>📦<h3><a href="/{0}">{0}</a></h3><p>{1}<p>Beta</div>',
    "stretched": '<div class="card"><a href="/{0}"></a><h3>{0}</h3><p>{1}</div>',
    "inline": '<a class="link-card" href="/{0}"><span>{0}</span><span class="desc">{1}</span></a>',
    "plain": '<div><h3><a href="/{0}">{0}</a></h3><p>{1}</p></div>',
}


def in_page(before, inside, after):
    return extract(page(before + inside + after)).text


def in_item(before, inside, after):
    return html_to_text(before + inside + after)


both = pytest.mark.parametrize("read", [in_page, in_item])
around = pytest.mark.parametrize(
    ("before", "after"),
    [(prose(0, 2), prose(2, 3)), (prose(0, 9), prose(9, 10)), ("", PROSE), (PROSE, "")],
    ids=["short", "long", "first", "last"],
)


@both
@pytest.mark.parametrize("html", INLINE, ids=INLINE.values())
def test_notation_says_what_it_showed(read, html):
    text = read(prose(0, 2), f"<p>We saw {html} there, as all had warned.</p>", prose(2, 3))
    assert f"\nWe saw {INLINE[html]} there, as all had warned.\n" in text


@both
@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (f'<span class="katex-display">{KATEX}</span>', "n^2"),
        ('<script type="math/tex; mode=display">% <![CDATA[\nn^2 %]]></script>', "n^2"),
        (
            """<div class="latex-rendered" data-attrs='{"persistentExpression":"n^2"}'></div>""",
            "n^2",
        ),
        ('<div class="math"><p><img src="_images/math/1.png" alt="n^2"></p></div>', "n^2"),
        ("<del><p>It is safe.</p><p>Use it.</p></del>", "~~It is safe.~~\n\n~~Use it.~~"),
        ('<p style="text-decoration:line-through">It is safe.</p>', "~~It is safe.~~"),
        ("<pre>10<sup>6</sup> <del>a</del>b</pre>", "```\n10^6 ~~a~~b\n```"),
        (
            "<ul><li><input type=checkbox checked> a<li><input type=checkbox> b</ul>",
            "- [x] a\n- [ ] b",
        ),
    ],
)
def test_notation_may_be_a_block(read, html, expected):
    assert f".\n\n{expected}\n\nIn step 4" in read(prose(0, 3), html, prose(3, 6))


@both
@pytest.mark.parametrize("rows", TABLES)
def test_a_value_stays_in_its_column(read, rows):
    assert f"\n\n{TABLES[rows]}\n\n" in read(prose(0, 2), f"<table>{rows}</table>", prose(2, 3))


@around
@pytest.mark.parametrize("name", CALLOUTS)
def test_a_warning_box_is_kept(name, before, after):
    if name != "plain aside" or (before and after):
        assert WARNING in in_page(before, CALLOUTS[name].format(WARNING), after)
    assert WARNING in in_item(before, CALLOUTS[name].format(WARNING), after)


@both
@pytest.mark.parametrize("length", [2, 10])
@pytest.mark.parametrize("name", FOOTNOTES)
def test_a_footnote_is_kept_with_its_mark(read, name, length):
    marked = f'<p>{PARAGRAPHS[0]}<sup><a href="#n1">1</a></sup></p>{prose(1, length)}'
    text = read(marked, FOOTNOTES[name].format(NOTE), "")
    assert "fairly.[1]\n" in text
    assert text.rstrip(" |").endswith(NOTE)
    assert "1" in text.splitlines()[-1]


@both
@around
@pytest.mark.parametrize("name", EXTRAS)
def test_what_is_not_the_article_is_left_out(read, name, before, after):
    text = read(before, EXTRAS[name], after)
    assert text == html_to_text(before + after)


@both
@pytest.mark.parametrize(
    "fold", ['<div role="tabpanel" hidden>', "<h3><button>More</button></h3><div hidden>"]
)
def test_what_the_reader_can_open_is_kept(read, fold):
    assert PARAGRAPHS[3] in read(prose(0, 3), f"{fold}{prose(3, 4)}</div>", prose(4, 8))


@pytest.mark.parametrize("url", ["https://a.test/docs/", "https://a.test/guides", ""])
@pytest.mark.parametrize("length", [1, 10])
@pytest.mark.parametrize("name", CARDS)
def test_a_catalogue_keeps_its_cards(name, length, url):
    names = ["Queues", "Timers", "Locks", "Traces"]
    cards = [CARDS[name].format(n, f"Learn how {n.lower()} work, step by step.") for n in names]
    sections = "".join(
        f'<h2>{heading}</h2><div class="grid cards">{"".join(cards[at : at + 2])}</div>'
        for heading, at in (("Basics", 0), ("Tuning", 2))
    )
    text = extract(page(prose(0, length) + sections), url=url).text
    assert all(f"Learn how {n.lower()} work" in text and n in text for n in names)
    assert "## Tuning" in text
    assert "Another story" not in text


def test_a_comic_is_its_description():
    comic = '<img src="1.png" alt="Nobody has ever tested the restore." title="Nor will they.">'
    assert html_to_text(f'{comic}<a href="/1">Permalink</a>') == (
        "Nobody has ever tested the restore.\n\nNor will they.\n\nPermalink"
    )
    assert extract(page(comic)).text == "Nobody has ever tested the restore."
    assert html_to_text(f"{comic}{prose(0, 1)}") == PARAGRAPHS[0]
    assert html_to_text('<img src="1.png" alt="IMG_0042.jpg">') == ""


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("&lt;p&gt;&lt;b&gt;Warm&lt;/b&gt;&lt;/p&gt;&lt;p&gt;Go&lt;/p&gt;", "Warm\n\nGo"),
        ("&amp;lt;p&amp;gt;Warm&amp;lt;/p&amp;gt;", "Warm"),
        ('See &lt;a href="/a?b&amp;amp;c"&gt;this&lt;/a&gt; too', "See this too"),
        ("One.&lt;br /&gt;Two", "One.\nTwo"),
        ("It is &lt;strong&gt;warm&lt;/strong&gt;.&lt;/p&gt;", "It is warm."),
        ("&lt;p&gt;Use Vec&amp;lt;T&amp;gt;&lt;/p&gt;", "Use Vec<T>"),
        ("<p>It&amp;#8217;s warm</p>", "It’s warm"),
        ("&lt;p&gt; is a tag, and so is &lt;/p&gt;", "<p> is a tag, and so is </p>"),
        ("<p>Write <code>&lt;p&gt;Hi.&lt;/p&gt;</code></p>", "Write <p>Hi.</p>"),
    ],
)  # fmt: skip
def test_html_that_was_escaped_twice_is_read_unless_it_is_quoted(html, expected):
    assert html_to_text(html) == expected


def test_a_text_gives_the_articles_that_it_links_to():
    hrefs = [
        "https://b.test/x#top",
        "/y",
        "/y",
        "#fn1",
        "/post",
        "https://c.test/",
        "/a.png",
        "mailto:a",
    ]
    links = "".join(f"<a href={href}>so</a> " for href in hrefs)
    html = f"{prose(0, 5)}<p>{PARAGRAPHS[5]} {links}</p>{prose(6, 9)}"
    expected = ("https://b.test/x", "https://a.test/y")
    assert extract(page(html), url="https://a.test/post").links == expected
    assert read_html(html, "https://a.test/post")[1] == expected
    many = "".join(f"<a href=/{n}>so</a>" for n in range(500))
    assert len(read_html(many, "https://a.test/")[1]) == 40
