"""The backup's file format, which every later release must still read.

One zstd frame with a checksum. Inside: a magic line, then streams. A stream is chunks, each after
its length in four bytes, and ends with a length of zero. The first stream is the manifest as
JSON; then comes one for each of its tables, in PostgreSQL's binary COPY format.
"""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from devtrends.compat import zstd
from devtrends.model import DevtrendsError

_MAGIC = b"devtrends backup 1\n"
_CHUNK = 1 << 20
_PARTIAL = ".devtrends-backup-"


@dataclass(frozen=True, kw_only=True)
class Manifest:
    release: str
    schema_version: int
    created_at: str
    tables: dict[str, list[str]]  # their columns
    sequences: dict[str, int]  # the last value that each gave


class BackupWriter:
    def __init__(self, file: zstd.ZstdFile) -> None:
        self._file = file

    def write(self, data: bytes) -> None:
        for start in range(0, len(data), _CHUNK):
            chunk = data[start : start + _CHUNK]
            self._file.write(len(chunk).to_bytes(4) + chunk)

    def end_stream(self) -> None:
        self._file.write(bytes(4))


class BackupReader:
    def __init__(self, file: zstd.ZstdFile, path: Path) -> None:
        self._file = file
        self._path = path
        if self._read(len(_MAGIC)) != _MAGIC:
            raise self._damaged()
        try:
            self.manifest = Manifest(**orjson.loads(next(self.stream(), b"")))
        except (ValueError, TypeError):
            raise self._damaged() from None
        if any(self.stream()):
            raise self._damaged()

    def stream(self) -> Iterator[bytes]:
        """The chunks of the next table."""
        while size := int.from_bytes(self._exactly(4)):
            yield self._exactly(size)

    def finish(self) -> None:
        """Reaching the end is what checks the checksum."""
        if self._read(1):
            raise self._damaged()

    def _exactly(self, size: int) -> bytes:
        if size > _CHUNK or len(data := self._read(size)) != size:
            raise self._damaged()
        return data

    def _read(self, size: int) -> bytes:
        try:
            return self._file.read(size)
        except (zstd.ZstdError, EOFError, OSError):
            raise self._damaged() from None

    def _damaged(self) -> DevtrendsError:
        return DevtrendsError(
            f"{self._path} is damaged or is not a devtrends backup; nothing was changed"
        )


@contextmanager
def create(path: Path, manifest: Manifest) -> Iterator[BackupWriter]:
    """The file takes its name, and replaces an older one, only when it is whole and on disk."""
    with _writing(path):
        path = Path(os.path.realpath(path))
        if path.exists() and not path.is_file():
            raise DevtrendsError(f"{path} is not a file; give a name such as devtrends.backup")
        _remove_abandoned(path.parent)
        descriptor, partial = tempfile.mkstemp(prefix=_PARTIAL, dir=path.parent)
    try:
        with _writing(path), os.fdopen(descriptor, "wb") as raw:
            with suppress(OSError):  # some file systems have no locks
                fcntl.flock(raw, fcntl.LOCK_EX)
            with zstd.ZstdFile(
                raw, "w", options={zstd.CompressionParameter.checksum_flag: 1}
            ) as file:
                file.write(_MAGIC)
                writer = BackupWriter(file)
                writer.write(orjson.dumps(manifest))
                writer.end_stream()
                yield writer
            raw.flush()
            os.fsync(raw)
            Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)


def _remove_abandoned(folder: Path) -> None:
    """The partial files of backups that were killed. A running one holds a lock on its file."""
    for partial in folder.glob(f"{_PARTIAL}*"):
        with suppress(OSError):
            if partial.is_file():
                with partial.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    partial.unlink()


@contextmanager
def read(path: Path) -> Iterator[BackupReader]:
    try:
        file = zstd.ZstdFile(path)
    except OSError as error:
        raise DevtrendsError(f"cannot read {path}: {error.strerror}") from None
    with file:
        yield BackupReader(file, path)


def verify(path: Path) -> Manifest:
    with read(path) as reader:
        for _ in reader.manifest.tables:
            for _ in reader.stream():
                pass
        reader.finish()
        return reader.manifest


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except ConnectionError:  # the database's, not the file's
        raise
    except OSError as error:
        raise DevtrendsError(f"cannot write {path}: {error.strerror}") from None
