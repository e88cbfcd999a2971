from selectolax.lexbor import LexborHTMLParser


async def page(site, path, **params):
    return LexborHTMLParser(await site.text(path, **params))


def texts(tree, selector):
    return [" ".join(node.text().split()) for node in tree.css(selector)]


def link(tree, selector):
    return tree.css_first(selector).attributes["href"]
