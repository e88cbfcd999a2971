"""The registry: a source type is the module of that name, with one subclass of `Source` in it.

Modules that types share start with an underscore. A type is imported only if it is used.
"""

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import cast

from devtrends.analysis.search.rules import check_queries
from devtrends.config.loading import load_config
from devtrends.config.settings import Config
from devtrends.sources.base import Source

_INTERFACE = {"base", "contract", "poll", "probe", "verdict"}
_ALIASES = {"rss": "feed", "atom": "feed"}

TYPE_NAMES = (
    *(
        module.name
        for module in pkgutil.iter_modules(__path__)
        if module.name not in _INTERFACE and not module.name.startswith("_")
    ),
    *_ALIASES,
)


@cache
def source_class(type_name: str) -> type[Source]:
    module = import_module(f"{__name__}.{_ALIASES.get(type_name, type_name)}")
    (found,) = (
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, Source)
        and value.__module__ == module.__name__
    )
    return found


def load(path: Path) -> Config:
    config = load_config(path, source_class, TYPE_NAMES)
    check_queries(config)
    return config


def sources_of(config: Config) -> dict[str, Source]:
    return cast(dict[str, Source], config.sources)
