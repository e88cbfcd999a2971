"""`${NAME}` in a string: an environment variable or a systemd credential."""

import os
import re
from pathlib import Path

from devtrends.config.document import decode

_REFERENCE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_.-]{0,200})\})?")


class Unset(Exception):
    """A `${NAME}` has no value."""


class Variables:
    def __init__(self, folder: Path) -> None:
        """`folder` is the configuration's own."""
        self.values: dict[str, str] = {}  # all that were asked for and found
        self._credentials = folder / "credentials"

    def expand(self, text: str) -> str:
        return _REFERENCE.sub(self._replace, text) if "${" in text else text

    def _replace(self, match: re.Match[str]) -> str:
        name = match[1]
        if match[0] == "$${":
            return "${"
        if not name:
            raise ValueError('expected ${NAME}; for a literal "${", write "$${"')
        if name not in self.values:
            self.values[name] = self._look_up(name)
        return self.values[name]

    def _look_up(self, name: str) -> str:
        if value := os.environ.get(name, "").strip():
            return value
        # The unit has systemd copy the credentials folder, which prefixes each name.
        # Reading the folder itself lets root's commands see what the service sees.
        files = [self._credentials / name]
        if copies := os.environ.get("CREDENTIALS_DIRECTORY"):
            files[:0] = [Path(copies, name), Path(copies, f"devtrends_{name}")]
        state = "is empty" if name in os.environ else "is not set"
        for file in files:
            try:
                if value := decode(file.read_bytes()).strip():
                    return value
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                state = f"is not set, and {file} cannot be read: {error.strerror}"
        raise Unset(f"${{{name}}} {state}; export it, or put its value in {files[-1]}")
