"""Read a product table that is to replace a trained model's own."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mtaw.artifacts.folder import ModelFolder
from mtaw.data.catalogue import Catalogue
from mtaw.data.config import AttributesConfig, DataConfig
from mtaw.data.reading.catalogue import read_catalogue
from mtaw.data.reading.frames import log_location
from mtaw.errors import UserError


def read_changed_table(table: Any, folder: ModelFolder) -> Catalogue:
    """From a path or a DataFrame."""
    if isinstance(table, Catalogue):
        return table
    if isinstance(table, str | Path):
        settings = folder.manifest.get("preparation", {}).get("data.attributes", {})
        config = DataConfig(attributes=AttributesConfig(**settings))
        catalogue = read_catalogue(str(table), config, folder.catalogue)[0]
    else:
        with TemporaryDirectory(prefix="mtaw-") as scratch:
            return read_changed_table(
                log_location(table, Path(scratch, "table"), "catalogue"), folder
            )
    if {*folder.item_ids, *folder.catalogue.item_ids}.isdisjoint(catalogue.item_ids):
        raise UserError(
            f"The product table has none of the model's items. It has ids such as "
            f"{catalogue.item_ids[:3]}, and the model has {folder.item_ids[:3]}."
        )
    return catalogue
