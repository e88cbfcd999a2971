"""Releases on a forge, whether they come from GitHub's API or from a feed."""

import re
from dataclasses import replace
from urllib.parse import unquote

from devtrends.model import Mention

# As GitHub, Gitea and Forgejo write it, and as GitLab does.
_RELEASE = re.compile(
    r"https?://[^/]+/(?:[^/]+/){1,5}?([^/]+)/(?:releases/tag|-/releases|-/tags)/([^?#]+)"
)
_PRERELEASE = re.compile(
    r"(?<![a-z])(?:alpha|beta|rc|pre|preview|prerelease|dev|canary|nightly|snapshot|insiders)"
    r"(?![a-z])|\d\.\d+(?:a|b|-m|-next\.)\d+$",
    re.I,
)


def with_project(title: str, url: str) -> str:
    """A title such as "v1.2.0" says nothing by itself, and would match every other project's."""
    project = unquote(match[1]) if (match := _RELEASE.match(url)) else ""
    is_named = re.search(rf"(?<![a-z0-9]){re.escape(project)}(?![a-z])", title, re.I)
    return f"{project} {title}".strip() if project and not is_named else title


def as_release(item: Mention) -> Mention:
    """A feed's item, with its project's name and its tag if it is a release."""
    if not item.url or item.is_share or not (match := _RELEASE.match(item.url)):
        return item
    tag = unquote(match[2])
    # A monorepo's tags begin with a package's name, which may be "dev-server".
    version = re.sub(r"^\D*(?=\d+\.\d)", "", tag)
    facts = {"tag": tag, "prerelease": bool(_PRERELEASE.search(version))}
    title = with_project(item.title or tag, item.url)
    return replace(item, title=title, metadata={**item.metadata, **facts})
