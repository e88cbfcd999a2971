"""Hashes that fit a PostgreSQL bigint."""

import xxhash


def hash64(*parts: object) -> int:
    """Stored keys are made with this, so it must never change."""
    text = "\0".join(map(str, parts)).encode(errors="surrogatepass")
    return xxhash.xxh3_64_intdigest(text) - 2**63
