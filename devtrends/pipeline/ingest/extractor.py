"""What a stored page says about its entry."""

from functools import partial

import structlog

from devtrends.analysis.events.sketch import link_hashes
from devtrends.model import ExtractionStatus
from devtrends.store.article_pages import PageResult
from devtrends.store.fetches import Fetch
from devtrends.text.article import NoArticle, extract
from devtrends.text.html.markup import clean
from devtrends.text.html.walls import wall
from devtrends.text.storable import line, moment

log = structlog.get_logger()

_FINAL_STATUSES = (410, 451)


def read_page(fetch: Fetch) -> PageResult:
    assert fetch.entry_id is not None
    payload = fetch.payload
    result = partial(PageResult, entry_id=fetch.entry_id, fetch_id=fetch.id, at=fetch.fetched_at)
    if not 200 <= payload.status < 300:
        is_final = payload.status in _FINAL_STATUSES
        said = ": ".join(filter(None, (f"HTTP {payload.status}", wall(payload.body))))
        return result(status=_status(is_final), error=said)
    try:
        article = extract(payload.body, url=payload.url, content_type=payload.content_type)
    except NoArticle as refusal:
        # A short link to a video still tells which video it is.
        final_url = payload.url if refusal.permanent else None
        return result(status=_status(refusal.permanent), error=str(refusal), final_url=final_url)
    except Exception as error:
        log.exception("extractor_crashed", entry=fetch.entry_id)
        return result(status=ExtractionStatus.FAILED, error=f"the extractor failed: {error!r}")
    return result(
        status=ExtractionStatus.COMPLETE,
        text=clean(article.text),
        title=line(article.title or "") or None,
        author=line(article.author or "") or None,
        published_at=moment(article.published_at),
        language=line(article.language or "") or None,
        final_url=payload.url,
        canonical_url=article.canonical_url and clean(article.canonical_url),
        links=link_hashes(article.links, payload.url) or None,
    )


def _status(is_final: bool) -> ExtractionStatus:
    return ExtractionStatus.SKIPPED if is_final else ExtractionStatus.FAILED
