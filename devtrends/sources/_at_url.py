"""What the types that are configured by a `url` have in common."""

from dataclasses import dataclass

from devtrends.config.settings import Invalid, Url
from devtrends.sources.base import Source


@dataclass(frozen=True, kw_only=True)
class AtUrl(Source):
    url: Url = Url("")  # noqa: RUF009 (it is only a string)

    @property
    def address(self) -> str:
        return self.url

    def check_options(self) -> None:
        if not self.url:
            raise Invalid("url", 'is required; add url = "https://..."')
