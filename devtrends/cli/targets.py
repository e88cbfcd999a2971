"""What `probe` and `extract` are pointed at: a URL, or a saved file."""

from pathlib import Path

from devtrends.config.settings import MB, Config
from devtrends.model import Failure, Outcome


class NoFile(Exception):
    """The target cannot be opened. The message is the system's reason."""


def is_url(target: str) -> bool:
    return target.lower().startswith(("http://", "https://"))


def read_saved(target: str, config: Config) -> bytes:
    """Under the size limit of a fetched reply."""
    limit = config.fetch.max_size
    try:
        with Path(target).open("rb") as file:
            body = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise NoFile(getattr(error, "strerror", error)) from None
    if len(body) > limit:
        raise Failure(Outcome.FAILED, f"the file is too large (over {limit / MB:g} MB)")
    return body
