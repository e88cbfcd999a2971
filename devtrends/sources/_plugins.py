"""Source types from other installed packages. Whatever is wrong with one fails its sources only."""

import inspect
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from types import ModuleType

from devtrends.model import Failure, Normalized, Outcome, Payload
from devtrends.sources.base import Source, source_in
from devtrends.sources.poll import Fetched, Poll

GROUP = "devtrends.sources"


@cache
def installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=GROUP)}


def plugin_class(name: str) -> type[Source]:
    """The entry point names a subclass of `Source`, or a module that defines one."""
    point = installed()[name]
    try:
        found = point.load()
        found = source_in(found) if isinstance(found, ModuleType) else found
        if not (isinstance(found, type) and issubclass(found, Source)):
            raise TypeError("it is no subclass of Source")
        if inspect.isabstract(found):
            raise TypeError(f"it lacks {', '.join(sorted(found.__abstractmethods__))}")
        return _guarded(found, name)
    except (Exception, SystemExit) as error:
        reason = f"the plug-in {point.value} cannot be loaded: {type(error).__name__}: {error}"
        return type("Broken", (_guarded(_Broken, name),), {"defect": reason})


def _guarded(plugin: type[Source], name: str) -> type[Source]:
    """The roster reads these properties of every source at once, so they must not raise."""

    def safe(attribute: str, fallback: object) -> property:
        def read(source: Source) -> object:
            try:
                return getattr(super(guarded, source), attribute)
            except Exception as error:
                reason = f"the plug-in's {attribute} failed: {type(error).__name__}: {error}"
                object.__setattr__(source, "unusable", source.unusable or reason)
                return fallback

        return property(read)

    fallbacks = {"address": "", "site": "", "poll_cost": 0, "is_incremental": False}
    members = {attribute: safe(attribute, value) for attribute, value in fallbacks.items()}
    guarded: type[Source] = type(plugin.__name__, (plugin,), {**members, "type": name})
    return guarded


@dataclass(frozen=True, kw_only=True)
class _Broken(Source):
    @property
    def address(self) -> str:
        return ""

    def fetch(self, poll: Poll) -> AsyncIterator[Fetched]:
        raise Failure(Outcome.FAILED, str(self.defect))

    def normalize(self, payload: Payload) -> Normalized:
        raise Failure(Outcome.FAILED, str(self.defect))
