"""Who wrote what a story links to, as far as its address tells."""

from devtrends.text.urls import site

# Hosts where the first segment of the path names the author.
_SHARED_HOSTS = frozenset(
    {"github.com", "gitlab.com", "codeberg.org", "medium.com", "dev.to", "twitter.com", "x.com"}
)


def publisher(url: str | None) -> str:
    host = site(url or "")
    if url and host in _SHARED_HOSTS:
        return "/".join([host, *url.lower().split("/")[3:4]])[:200]
    return host[:200]
