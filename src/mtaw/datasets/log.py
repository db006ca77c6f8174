"""What `raw_log` and `raw_catalogue` are until a user replaces them."""

from typing import Any, NoReturn

from kedro.io import AbstractDataset, DatasetError

from mtaw.errors import UserError


class LogDataset(AbstractDataset):
    """Loads as the location of a table, which mtaw's own reader then streams.

    Without a `filepath`, the `data.` parameters say where it is.
    """

    def __init__(self, filepath: str | None = None, metadata: dict[str, Any] | None = None) -> None:
        if filepath and "://" in filepath:  # it would be stored, with any password
            raise UserError(
                "LogDataset takes a local path. Give a URL as data.path or data.catalogue."
            )
        self._location, self.metadata = filepath, metadata

    def load(self) -> str | None:
        return self._location

    def save(self, data: Any) -> NoReturn:
        raise DatasetError("A raw table is only read.")

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self._location}
