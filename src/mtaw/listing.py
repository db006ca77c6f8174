"""The table that `mtaw models` prints."""

from typing import Any

from mtaw.registry import ModelRegistry

HEADER = ("", "version", "id", "model", "parent", "P@20", "MRR@20", "figures of", "")


def list_models(registry: ModelRegistry) -> str:
    """Latest first, with the updates that were refused."""
    in_use, rows = registry.in_use(), {}
    for version, manifest in registry.manifests().items():
        status = "rolled back" if registry.is_withdrawn(version) else ""
        cells = _described(manifest) if manifest else [""] * 6
        mark = "*" if version == in_use else ""
        rows[version] = [mark, version, *cells, status if manifest else "damaged"]
    for version, record in registry.runs.records().items():
        if "refused" in record:
            rows[version] = ["", version, *[""] * 6, "refused"]
    table = [HEADER, *(rows[version] for version in sorted(rows, reverse=True))]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    return "\n".join([*lines, f"* is in use, as {registry.link}"])


def _described(manifest: dict[str, Any]) -> list[str]:
    test, parent = manifest["metrics"]["test"], manifest.get("parent") or ""
    figures = [f"{test[name]:.2f}" if test else "" for name in ("P@20", "MRR@20")]
    measured = "its parent, on the new events" if parent else "its run's test"
    return [manifest["id"][:12], manifest["model"], parent[:12], *figures, measured if test else ""]
