"""What a reload changed. Only names are reported, since any value may be a secret."""

import dataclasses
from dataclasses import dataclass

from devtrends.config.settings import Config

_NEED_RESTART = ("database.dsn", "database.directory", "web.listen", "fetch.concurrency")


@dataclass(frozen=True, kw_only=True)
class ConfigChanges:
    added: tuple[str, ...]  # sources
    removed: tuple[str, ...]  # sources
    changed: tuple[str, ...]  # keys, such as "schedule.tick" or "sources.lobsters.interval"
    needs_restart: tuple[str, ...]  # changed keys that a running daemon cannot apply


def changes(old: Config, new: Config) -> ConfigChanges:
    keys = []
    for field in dataclasses.fields(Config):
        if field.name not in ("path", "variables", "missing", "sources"):
            keys += _differences(field.name, getattr(old, field.name), getattr(new, field.name))
    for name, source in new.sources.items():
        keys += _differences(f"sources.{name}", old.sources.get(name, source), source)
    return ConfigChanges(
        added=tuple(name for name in new.sources if name not in old.sources),
        removed=tuple(name for name in old.sources if name not in new.sources),
        changed=tuple(key for key in keys if key not in _NEED_RESTART),
        needs_restart=tuple(key for key in keys if key in _NEED_RESTART),
    )


def _differences(key: str, old: object, new: object) -> list[str]:
    if old == new:
        return []
    if type(old) is not type(new):
        return [f"{key}.type"]
    before, after = (value if isinstance(value, dict) else vars(value) for value in (old, new))
    return [f"{key}.{name}" for name in before | after if before.get(name) != after.get(name)]
