"""The files that a path, a glob or a URL names."""

import hashlib
import re
import zipfile
from dataclasses import replace
from glob import escape, has_magic
from typing import Any

import xxhash
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from mtaw.credentials import without_credentials
from mtaw.data.engines.engine import scratch_path
from mtaw.data.reading.files import PARTITION_FOLDERS, LogFile, remote_errors
from mtaw.data.reading.snapshot import event_log_digest, take_snapshot
from mtaw.errors import UserError
from mtaw.event_log import is_event_log
from mtaw.files import digest

# Matches hidden files, Spark's and Excel's marker files, documents and checksums.
_NOT_A_LOG = re.compile(
    r"(^|/)(\.|_(?![^/]*=)|~\$|readme|licen[cs]e|thumbs\.db|desktop\.ini)|\.(md|pdf|crc|md5|sha256)$",
    re.IGNORECASE,
)
_TRAINING_NAME = re.compile(r"(?<![a-z])train(ing)?(set|data)?(?![a-z])", re.IGNORECASE)
_TEST_NAME = re.compile(r"(?<![a-z])test(ing)?(set|data)?(?![a-z])", re.IGNORECASE)
# Markers of table formats that are refused, because their folders still hold deleted files.
_TABLE_FORMATS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json*": "Iceberg"}


def find_logs(
    location: str, test_location: str | None
) -> tuple[list[LogFile], list[LogFile], list[str]]:
    """The files of the training log and of any test log, and the names of the files skipped.

    Where some files are named as training data and others as test data, the latter are a test log.
    """
    files, skipped = find_files(location, "data.path")
    if test_location:
        test, others = find_files(test_location, "data.test_path")
        skipped += others
    else:
        test = _named_as_test(files)
    of_test = {(file.path, file.member) for file in test}
    training = [file for file in files if (file.path, file.member) not in of_test]
    if not training:
        raise UserError("data.path names no file but those of the test log (data.test_path).")
    return training, test, skipped


def log_digest(location: str, key: str) -> str:
    """Hash local files by content, and remote ones by metadata so as not to download them."""
    if is_event_log(location):
        return event_log_digest(location)
    files = _stored_files(location, key)[0]
    digests: list[object] = [[file.name for file in _named_as_test(files)]]
    for file in files:
        with remote_errors(file.filesystem, location):
            if isinstance(file.filesystem, LocalFileSystem):
                with open(file.path, "rb") as stream:  # noqa: PTH123
                    # xxHash is several times faster than SHA-256, and security is no concern here.
                    content = hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()
            else:
                content = str(file.filesystem.info(file.path))
        digests.append([content, file.partitions])
    return digest(digests)


def _named_as_test(files: list[LogFile]) -> list[LogFile]:
    names = [file.member or file.name for file in files]  # an archive's name may have both words
    if not any(map(_TRAINING_NAME.search, names)):
        return []
    pairs = zip(files, names, strict=True)
    return [file for file, n in pairs if _TEST_NAME.search(n) and not _TRAINING_NAME.search(n)]


def find_files(location: str, key: str) -> tuple[list[LogFile], list[str]]:
    """The logs in a file, folder, glob or zip archive, in order, and the other files' names."""
    if is_event_log(location):
        return [take_snapshot(location)], []
    logs, skipped = _stored_files(location, key)
    unzipped = []
    for file in map(_downloaded, logs):
        members, others = _members(file) if file.suffix == ".zip" else ([file], [])
        unzipped += members
        skipped += others
    return unzipped, skipped


def _downloaded(file: LogFile) -> LogFile:
    """Download an HTTP file once: it is opened several times, and many servers cannot seek."""
    if not file.path.startswith(("http://", "https://")):
        return file
    copy = scratch_path(".download")
    with remote_errors(file.filesystem, file.location):
        file.filesystem.get_file(file.path, str(copy))
    return replace(file, filesystem=LocalFileSystem(), path=str(copy))


def _stored_files(location: str, key: str) -> tuple[list[LogFile], list[str]]:
    shown = without_credentials(location)
    with remote_errors(None if "://" in location else LocalFileSystem(), location):
        filesystem, path = url_to_fs(location)
        is_one_url = path.startswith(("http://", "https://")) and "*" not in shown
        if is_one_url or filesystem.isfile(path):
            name, size = shown.split("::")[0].rpartition("/")[2], filesystem.info(path)["size"]
            return [LogFile(filesystem, path, name, size or 0, location)], []
        if has_magic(path) and not filesystem.isdir(path):
            folder = re.split(r"[*?\[]", path)[0].rpartition("/")[0]
            found: dict[str, Any] = {}
            for match, info in filesystem.glob(path, detail=True).items():
                is_file = info["type"] == "file"
                found |= {match: info} if is_file else filesystem.find(match, detail=True)
        else:
            folder, found = path, filesystem.find(path, detail=True)
        paths = {file.removeprefix(folder).lstrip("/"): file for file in found}
        if not paths:
            raise UserError(f"{key}: there is no file or folder {shown}, or it is empty.")
        logs, others = _logs_among(list(paths), shown)
        for root in {PARTITION_FOLDERS.sub("", paths[name].rpartition("/")[0]) for name in logs}:
            for marker, kind in _TABLE_FORMATS.items():
                if filesystem.glob(f"{escape(re.sub('/(data|metadata)$', '', root))}/{marker}"):
                    raise UserError(
                        f"{key}: {shown} is part of a table of {kind}, whose folder also holds "
                        "files that were removed from it. Export the table to Parquet or CSV."
                    )
    sizes = {name: found[paths[name]]["size"] or 0 for name in logs}
    return [LogFile(filesystem, paths[name], name, sizes[name], location) for name in logs], others


def _members(file: LogFile) -> tuple[list[LogFile], list[str]]:
    try:
        with remote_errors(file.filesystem, file.location), file.open() as stream:
            members = [
                member for member in zipfile.ZipFile(stream).infolist() if not member.is_dir()
            ]
    except zipfile.BadZipFile as error:
        raise UserError(f"{file.name} is not a whole zip archive: {error}") from error
    if any(member.flag_bits & 1 for member in members):
        raise UserError(f"{file.name} has a password. Unpack it first.")
    sizes = {member.filename: member.file_size for member in members}
    if any("_delta_log/" in name for name in sizes):
        raise UserError(f"{file.name} holds a Delta table. Export the table to Parquet or CSV.")
    logs, others = _logs_among(list(sizes), file.name)
    return [
        replace(file, name=f"{n} in {file.name}", size=sizes[n], member=n) for n in logs
    ], others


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
