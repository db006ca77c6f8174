"""A model folder's `manifest.json`, and the check that the folder is whole. It needs no torch."""

import json
from pathlib import Path
from typing import Any

from mtaw import __version__
from mtaw.errors import UserError
from mtaw.files import digest, file_digest

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
WEIGHTS, ITEMS, HISTORY = "model.safetensors", "items.json", "history.parquet"
CATALOGUE = "catalogue.parquet"
SESSIONS = "sessions.safetensors"  # format 1 has it in place of the history
GRAPHS = {stage: f"{stage}.onnx" for stage in ("retrieve", "rerank", "attention")}
FILES = (WEIGHTS, ITEMS, HISTORY, CATALOGUE, SESSIONS, *GRAPHS.values())


def write_manifest(folder: Path, description: dict[str, Any]) -> None:
    """Last of all, as it holds the checksums of the other files."""
    manifest = {"format_version": FORMAT_VERSION, "mtaw_version": __version__, **description}
    manifest.pop("id", None)
    manifest["checksums"] = {n: file_digest(folder / n) for n in FILES if (folder / n).exists()}
    manifest["id"] = digest(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> dict[str, Any]:
    """Of a folder that is whole, and that this release can open."""
    if not (folder / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise UserError(f"{folder} is not a model folder: {cause}. A run prints the path of one.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        is_newer = manifest["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, f"{MANIFEST} cannot be read ({error!r})") from error
    if is_newer:
        raise UserError(
            f"The model folder {folder} has format version {manifest['format_version']}, from a "
            f"newer mtaw. This one reads up to version {FORMAT_VERSION}: upgrade it."
        )
    if manifest.get("id") != digest({key: manifest[key] for key in manifest if key != "id"}):
        raise _damaged(folder, f"{MANIFEST} was changed")
    for name in filter(manifest["checksums"].get, FILES):
        if not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
        if file_digest(folder / name) != manifest["checksums"][name]:
            raise _damaged(folder, f"{name} does not match its checksum")
    return manifest


def read_item_ids(folder: Path) -> list[str]:
    return json.loads((folder / ITEMS).read_bytes())["ids"]


def _damaged(folder: Path, cause: str) -> UserError:
    return UserError(f"The model folder {folder} is damaged or partial: {cause}. Copy it again.")
