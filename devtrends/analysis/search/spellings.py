"""Names that are written in several ways. A query asks for them all, so the index needs none."""

from functools import cache
from itertools import dropwhile

from devtrends.analysis.search.conditions import Phrase
from devtrends.analysis.search.lexemes import read

_MOST_SPELLINGS = 12  # of one phrase
# The stemmer leaves the plurals at the end as they are.
# Not a11y or o11y: their long forms have the stems of "access" and "observe".
_SAME = """
    kubernetes, k8s; javascript, js; typescript, ts; webassembly, wasm, web assembly;
    rust, rustlang; zig, ziglang; objective-c, objc, obj-c; python 3, python3; python 2, python2;
    neovim, nvim; vscode, vs code, visual studio code; mongodb, mongo; sqlite, sqlite3;
    elasticsearch, elastic search; opentelemetry, otel; macos, osx, os x, mac os;
    aws, amazon web services; gcp, google cloud; raspberry pi, raspberrypi, rpi, raspi;
    risc-v, riscv; arm64, aarch64; x86_64, x86-64, amd64, x64; wi-fi, wifi;
    http/2, http2; http/3, http3; utf-8, utf8; oauth 2, oauth2; 2fa, two-factor authentication;
    zero-day, 0-day, 0day, zeroday; llm, llms, large language model;
    regex, regexp, regular expression;
    i18n, internationalization, internationalisation; email, e-mail; frontend, front-end;
    backend, back-end; gpu, gpus; cpu, cpus; vm, vms; sdk, sdks; ssd, ssds; vpn, vpns; rfc, rfcs
"""


def phrase_of(text: str) -> Phrase:
    """Empty if it has only words that are not searched."""
    lexemes = [word[0] if word else "" for word in read(text)]
    while lexemes and not lexemes[-1]:
        lexemes.pop()
    return tuple(dropwhile("".__eq__, lexemes))


def spellings(phrase: Phrase) -> tuple[Phrase, ...]:
    """The phrase, and then the same with each name in it spelt otherwise."""
    found: list[Phrase] = [()]
    at = 0
    while at < len(phrase):
        runs = (phrase[at : at + length] for length in (3, 2, 1))
        run = next((run for run in runs if run in _others()), phrase[at : at + 1])
        forms = dict.fromkeys([run, *_others().get(run, ())])
        found = [start + form for start in found for form in forms][:_MOST_SPELLINGS]
        at += len(run)
    return tuple(found)


@cache
def _others() -> dict[Phrase, list[Phrase]]:
    names = ([*map(phrase_of, name.split(","))] for name in _SAME.split(";"))
    return {form: forms for forms in names for form in forms}
