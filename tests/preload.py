"""Does once, in the server that `Process` forks from, what every daemon would do again."""

import gc
import importlib
import inspect
import pkgutil

import apscheduler.schedulers.asyncio  # noqa: F401

import devtrends

_UNUSED = ("devtrends.__main__", "devtrends.mcp", "devtrends.web")


def _load(package):
    """Import every module, and fill the caches that take no argument: models and word lists."""
    for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if found.name not in _UNUSED:
            module = importlib.import_module(found.name)
            for value in list(vars(module).values()):
                if hasattr(value, "cache_clear") and not inspect.signature(value).parameters:
                    value()
            if found.ispkg:
                _load(module)


_load(devtrends)
gc.freeze()  # or a child's first collection would copy every page
