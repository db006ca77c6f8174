"""Where a run's clicks come from: the user's files, a download or the simulator."""

import pickle
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from mtaw.data.config import DataConfig, DownloadConfig
from mtaw.data.simulation import simulate_shop_log
from mtaw.errors import UserError
from mtaw.files import atomic_write, digest, file_digest

TEST_FILE = "test.txt"
TRAINING_EXAMPLES_FILE = "train.txt"
TRAINING_SESSIONS_FILE = "all_train_seq.txt"


@dataclass(frozen=True)
class Source:
    kind: Literal["log", "published"]
    files: list[str]  # a published split: its training file, then its test file
    label: str


def fetch_source(config: DataConfig, raw_folder: Path) -> Source:
    """Find the data on disk, after downloading or simulating it into `raw_folder` if need be."""
    if config.path:
        return _local_source(Path(config.path))
    if config.download:
        return _local_source(_download(config.download, raw_folder), config.download.url)
    path = raw_folder / f"simulated-shop-{source_digest(config)[:12]}.csv"
    with atomic_write(path) as scratch:
        simulate_shop_log(config.simulation).to_csv(scratch, index=False)
    return Source("log", [str(path)], "a simulated shop log (no real visitors)")


def source_digest(config: DataConfig) -> str:
    """Changes whenever the data does. It downloads and simulates nothing."""
    if config.path:
        return digest([file_digest(Path(file)) for file in _local_source(Path(config.path)).files])
    return digest(config.download.sha256 if config.download else asdict(config.simulation))


def _local_source(path: Path, origin: str | None = None) -> Source:
    path = path.expanduser().absolute()
    if path.is_file():
        with path.open("rb") as start:
            if start.read(1) == pickle.PROTO:
                raise UserError(f"{path.name} is a pickle. Set data.path to its split's folder.")
        return Source("log", [str(path)], f"the log {path.name}")
    if not path.is_dir():
        raise UserError(f"data.path: there is no file or folder {path}")
    # The examples come first: they say outright what the sessions only imply.
    for name in (TRAINING_EXAMPLES_FILE, TRAINING_SESSIONS_FILE):
        files = [path / name, path / TEST_FILE]
        if all(file.is_file() for file in files):
            label = f"the published split in {origin or path.name}"
            return Source("published", [str(file) for file in files], label)
    raise UserError(
        f"data.path: the folder {path} holds no published split ({TEST_FILE} beside "
        f"{TRAINING_SESSIONS_FILE} or {TRAINING_EXAMPLES_FILE}). For a log, name the file."
    )


def _download(config: DownloadConfig, raw_folder: Path) -> Path:
    import pooch  # slow to import, and only downloads need it

    url = config.url.rstrip("/")
    folder = raw_folder / f"published-{digest(config.sha256)[:12]}"
    for name, sha256 in config.sha256.items():
        try:
            pooch.retrieve(f"{url}/{name}", f"sha256:{sha256}", name, folder, progressbar=True)
        except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong checksum
            raise UserError(
                f"Could not download {url}/{name}: {error}\n"
                "If you have the files, set data.path to their folder."
            ) from error
    return folder
