"""Keeps glibc from holding on to memory. With another C library, both functions do nothing."""

from contextlib import suppress

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def tune() -> None:
    # It would give each thread a heap, which under the GIL gains nothing and costs 8 MB.
    _call("mallopt", _M_ARENA_MAX, 1)
    # After one large reply it would raise this, and never give later ones' memory back.
    _call("mallopt", _M_MMAP_THRESHOLD, 1 << 20)


def trim() -> None:
    """Give back what many small blocks held: large blocks and Python's objects cannot reuse it."""
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    with suppress(ImportError, OSError, AttributeError):
        import ctypes

        getattr(ctypes.CDLL(None), name)(*arguments)
