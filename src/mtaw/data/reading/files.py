"""One file of a log, opened through fsspec."""

import codecs
import io
import json
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO
from urllib.parse import unquote

import pyarrow as pa
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from mtaw.credentials import scrubbed, without_credentials
from mtaw.errors import UserError, causes, full_disk

CODECS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}
PARTITION_FOLDERS = re.compile(r"(/[^/=]+=[^/]*)*$")  # Hive's, such as /date=2024-03-13


@dataclass(frozen=True)
class LogFile:
    filesystem: AbstractFileSystem
    path: str
    name: str  # as messages cite it
    size: int
    location: str  # as the user gave it, so it may hold a password
    member: str | None = None  # of the zip archive at `path`
    is_event_log: bool = False  # a snapshot of a server's, whose columns are fixed

    @cached_property
    def extensions(self) -> list[str]:
        return (self.member or self.name).rpartition("/")[2].lower().split(".")[1:]

    @property
    def suffix(self) -> str:
        return f".{self.extensions[-1]}" if self.extensions else ""

    @cached_property
    def partitions(self) -> dict[str, str | None]:
        """The columns given by its Hive partition folders, such as `date=2024-03-13`."""
        folder = f"/{self.member or self.path}".rpartition("/")[0]
        pairs = re.findall(r"/([^/=]+)=([^/]*)", next(PARTITION_FOLDERS.finditer(folder))[0])
        columns = {k: None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs}
        if {"year", "month", "day"} <= columns.keys():
            columns.setdefault("date", "{year}-{month:0>2}-{day:0>2}".format(**dict(pairs)))
        return columns

    @cached_property
    def start(self) -> bytes:
        """The first bytes, which are enough to detect the format."""
        with self.open() as stream:
            return stream.read(512)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the content, decompressing it if needed."""
        with ExitStack() as opened:
            is_local = isinstance(self.filesystem, LocalFileSystem)  # the built-in open is faster
            stream = opened.enter_context(
                (open if is_local else self.filesystem.open)(self.path, "rb")
            )
            if self.member:
                archive = opened.enter_context(zipfile.ZipFile(stream))
                stream = opened.enter_context(archive.open(self.member))
            if self.suffix in CODECS:
                stream = opened.enter_context(pa.input_stream(stream, CODECS[self.suffix]))
            yield stream

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """Open for formats that need seeking. A compressed file is first unpacked to disk."""
        with self.open() as stream:
            if not self.member and self.suffix not in CODECS:
                yield stream
                return
            with TemporaryFile() as unpacked:
                shutil.copyfileobj(stream, unpacked)
                yield unpacked

    @contextmanager
    def open_text(self, encoding: str) -> Iterator[IO[str]]:
        """Open as text with line endings untouched. The default, utf-8, also detects UTF-16/32."""
        encoding = json.detect_encoding(self.start[:4]) if encoding == "utf-8" else encoding
        with self.open() as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
            yield text


def require_encoding(encoding: str, key: str) -> None:
    try:
        codecs.lookup(encoding)
    except LookupError as error:
        raise UserError(f"{key}: {error}") from error


@contextmanager
def remote_errors(filesystem: AbstractFileSystem | None, location: str) -> Iterator[None]:
    """Turn any error of a remote store into a UserError, without the credentials in its URL."""
    try:
        yield
    except (UserError, UnicodeError):
        raise
    except Exception as error:
        if isinstance(filesystem, LocalFileSystem) or full_disk(error):
            raise
        cause = [each for each in causes(error) if str(each)][-1:] or [error]
        text = scrubbed(f"{type(cause[0]).__name__}: {cause[0]}", location)
        raise UserError(f"{without_credentials(location)} cannot be read. {text}") from None
