"""The files that a path names, and their bytes. Both come through fsspec."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from glob import has_magic
from pathlib import PurePosixPath
from typing import IO

import pyarrow as pa
import xxhash
from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from mtaw.errors import UserError
from mtaw.files import digest

CODECS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}
# Hidden files, the markers of Spark and Excel, documents and checksums.
_NOT_A_LOG = re.compile(
    r"(^|/)(\.|_|~\$|readme|licen[cs]e|thumbs\.db|desktop\.ini)|\.(md|pdf|crc|md5|sha256)$",
    re.IGNORECASE,
)
_TRAINING_NAME = re.compile(r"(?<![a-z])train(ing)?(set|data)?(?![a-z])", re.IGNORECASE)
_TEST_NAME = re.compile(r"(?<![a-z])test(ing)?(set|data)?(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class LogFile:
    filesystem: AbstractFileSystem
    path: str
    name: str  # as messages cite it
    member: str | None = None  # of the zip archive at `path`

    @property
    def extensions(self) -> list[str]:
        return (
            PurePosixPath(without_credentials(self.member or self.path)).name.lower().split(".")[1:]
        )

    @property
    def suffix(self) -> str:
        return f".{self.extensions[-1]}" if self.extensions else ""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its content, unpacked."""
        with ExitStack() as opened:
            stream = opened.enter_context(self.filesystem.open(self.path, "rb"))
            if self.member:
                archive = opened.enter_context(zipfile.ZipFile(stream))
                stream = opened.enter_context(archive.open(self.member))
            if self.suffix in CODECS:
                stream = opened.enter_context(pa.input_stream(stream, CODECS[self.suffix]))
            yield stream

    @contextmanager
    def open_text(self, encoding: str) -> Iterator[IO[str]]:
        """With its line ends as they are. The default encoding stands for any form of Unicode."""
        encoding = json.detect_encoding(self.start(4)) if encoding == "utf-8" else encoding
        with self.open() as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
            yield text

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)


def find_logs(
    location: str, test_location: str | None
) -> tuple[list[LogFile], list[LogFile], list[str]]:
    """The files of the training log and of any test log, and the names of the files skipped.

    Where some files are named as training data and others as test data, the latter are a test log.
    """
    files, skipped = _find_log_files(location, "data.path")
    if test_location:
        test, others = _find_log_files(test_location, "data.test_path")
        skipped += others
    else:
        is_split = any(_TRAINING_NAME.search(file.name) for file in files)
        test = [file for file in files if is_split and _is_named_as_test(file)]
    of_test = {(file.path, file.member) for file in test}
    training = [file for file in files if (file.path, file.member) not in of_test]
    if not training:
        raise UserError("data.path names no file but those of the test log (data.test_path).")
    return training, test, skipped


def _is_named_as_test(file: LogFile) -> bool:
    name = file.member or file.name  # an archive's own name may have both words
    return bool(_TEST_NAME.search(name)) and not _TRAINING_NAME.search(name)


def _find_log_files(location: str, key: str) -> tuple[list[LogFile], list[str]]:
    """The logs in a file, folder, glob or zip archive, in order, and the other files' names."""
    logs, skipped = _stored_files(location, key)
    unzipped = []
    for file in logs:
        members, others = _members(file) if file.suffix == ".zip" else ([file], [])
        unzipped += members
        skipped += others
    return unzipped, skipped


def log_digest(location: str, key: str) -> str:
    """Of local files' content. Remote ones are not fetched for it: their store tells of changes."""
    files = _stored_files(location, key)[0]
    digests: list[object] = [
        [bool(_TRAINING_NAME.search(f.name)), _is_named_as_test(f)] for f in files
    ]
    for file in files:
        if isinstance(file.filesystem, LocalFileSystem):
            with file.filesystem.open(file.path, "rb") as stream:
                # Several times quicker than SHA-256, and nobody gains by forging it.
                hashed = hashlib.file_digest(stream, xxhash.xxh3_128)
                digests.append(hashed.hexdigest())
        else:
            digests.append(str(file.filesystem.info(file.path)))
    return digest(digests)


def without_credentials(location: str) -> str:
    """
    >>> without_credentials("https://me:secret@shop.example/log.csv?token=secret")
    'https://shop.example/log.csv'
    """
    return re.sub(r"(?<=://)[^/]*@|\?[^/]*=.*", "", location) if "://" in location else location


def _stored_files(location: str, key: str) -> tuple[list[LogFile], list[str]]:
    shown = without_credentials(location)
    try:
        filesystem, path = url_to_fs(location)
        if filesystem.isfile(path):
            return [LogFile(filesystem, path, PurePosixPath(without_credentials(path)).name)], []
        if has_magic(path) and not filesystem.isdir(path):
            folder = re.split(r"[*?\[]", path)[0].rpartition("/")[0]
            found = [file for match in filesystem.glob(path) for file in filesystem.find(match)]
        else:
            folder, found = path, filesystem.find(path)
    except (ImportError, ValueError, zipfile.BadZipFile) as error:  # a protocol that fsspec lacks
        raise UserError(f"{key}: {shown} cannot be opened: {error}") from error
    paths = {file.removeprefix(folder).lstrip("/"): file for file in found}
    if not paths:
        raise UserError(f"{key}: there is no file or folder {shown}, or it is empty.")
    logs, others = _logs_among(list(paths), shown)
    return [LogFile(filesystem, paths[name], name) for name in logs], others


def _members(file: LogFile) -> tuple[list[LogFile], list[str]]:
    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
    except zipfile.BadZipFile as error:
        raise UserError(f"{file.name} is not a whole zip archive: {error}") from error
    if any(member.flag_bits & 1 for member in members):
        raise UserError(f"{file.name} has a password. Unpack it first.")
    logs, others = _logs_among([member.filename for member in members], file.name)
    return [replace(file, name=f"{name} in {file.name}", member=name) for name in logs], others


def _logs_among(names: list[str], place: str) -> tuple[list[str], list[str]]:
    """
    >>> _logs_among(["day-10.csv", "_SUCCESS", "day-9.csv"], "logs")
    (['day-9.csv', 'day-10.csv'], ['_SUCCESS'])
    """
    others = [name for name in names if _NOT_A_LOG.search(name)]
    logs = sorted(set(names) - set(others))
    if not logs:
        raise UserError(f"{place} holds no log, only {others[:10]}.")
    return sorted(logs, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name)), others
