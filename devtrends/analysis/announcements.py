"""The words by which a title tells that something has happened."""

from devtrends.analysis.search.lexemes import of_word
from devtrends.text.words import split

_NEWS = """release announce announcement launch introduce unveil available arrive acquire
    acquisition buy deal join ban outage leak breach hack hacker vulnerability flaw cve die rip
    sue lawsuit say drop deprecate shut end remove reveal warn billion million report confirm
    plan now"""
NEWS_STEMS = frozenset(stem for word in _NEWS.split() for stem in of_word(word))


def announces(title: str) -> bool:
    return any(not NEWS_STEMS.isdisjoint(of_word(word)) for word in split(title))
