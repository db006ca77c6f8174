"""Where a run's clicks come from: the user's files, a download or the simulator."""

from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from mtaw.credentials import scrubbed, without_credentials
from mtaw.data.config import DataConfig, DownloadConfig, SimulationConfig
from mtaw.data.reading.locations import log_digest
from mtaw.data.reading.pickles import TEST_FILE, TRAINING_EXAMPLES_FILE, TRAINING_SESSIONS_FILE
from mtaw.errors import UserError
from mtaw.files import atomic_write, digest, file_digest


@dataclass(frozen=True)
class Source:
    kind: Literal["log", "published"]
    # A published split's training and test files, or the simulated log. Not `data.path` itself,
    # which may hold a password.
    files: list[str]
    label: str
    products: str | None = None  # the simulated shop's product table


def fetch_source(config: DataConfig, raw_folder: Path) -> Source:
    """Find the data, after downloading or simulating it into `raw_folder` if need be."""
    if config.path:
        shown = PurePosixPath(without_credentials(config.path)).name
        return _published_split(config.path) or Source("log", [], f"the log {shown}")
    if config.download:
        origin = without_credentials(config.download.url)
        source = _published_split(_download(config.download, raw_folder), origin)
        if not source:
            raise UserError(f"data.download.sha256 must name {TEST_FILE} and a training file.")
        return source
    from mtaw.data.simulation import simulate_shop  # loads pandas

    log, products = (
        raw_folder / f"simulated-{name}-{source_digest(config)[:12]}.csv"
        for name in ("shop", "products")
    )
    for path, table in zip((log, products), simulate_shop(_simulation(config)), strict=True):
        with atomic_write(path) as scratch:
            table.to_csv(scratch, index=False)
    return Source("log", [str(log)], "a simulated shop log (no real visitors)", str(products))


def source_digest(config: DataConfig) -> str:
    """A digest that changes whenever the data does, computed without downloading or simulating."""
    if config.test_path and (not config.path or _published_split(config.path)):
        raise UserError("data.test_path needs a log of your own to train on, in data.path.")
    if not config.path:
        return digest(config.download.sha256 if config.download else asdict(_simulation(config)))
    if published := _published_split(config.path):
        return digest([file_digest(Path(file)) for file in published.files])
    test = config.test_path and log_digest(config.test_path, "data.test_path")
    return digest([log_digest(config.path, "data.path"), test])


def catalogue_digest(config: DataConfig) -> str:
    return log_digest(config.catalogue, "data.catalogue") if config.catalogue else ""


def _simulation(config: DataConfig) -> SimulationConfig:
    if not config.simulation:
        raise UserError("This preset needs your copy of its log: add --params data.path:<the log>.")
    return config.simulation


def _published_split(location: str | Path, origin: str | None = None) -> Source | None:
    if "://" in str(location):
        return None
    folder = Path(location).expanduser().absolute()
    # Prefer the examples file: it gives the targets, which the sessions file only implies.
    for name in (TRAINING_EXAMPLES_FILE, TRAINING_SESSIONS_FILE):
        files = [folder / name, folder / TEST_FILE]
        if all(file.is_file() for file in files):
            label = f"the published split in {origin or folder.name}"
            return Source("published", [str(file) for file in files], label)
    return None


def _download(config: DownloadConfig, raw_folder: Path) -> Path:
    import pooch  # slow to import, and only downloads need it

    pooch.get_logger().setLevel("WARNING")  # it would print the URL, with any password
    url, mark, query = config.url.partition("?")
    folder = raw_folder / f"published-{digest(config.sha256)[:12]}"
    for name, sha256 in config.sha256.items():
        address = f"{url.rstrip('/')}/{name}{mark}{query}"
        try:
            pooch.retrieve(address, f"sha256:{sha256}", name, folder, progressbar=True)
        except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong checksum
            cause = scrubbed(f"Could not download {address}: {error}", address)
            advice = "If you have the files, set data.path to their folder."
            raise UserError(f"{cause}\n{advice}") from None
    return folder
