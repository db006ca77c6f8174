"""The table that `mtaw models` prints."""

from typing import Any

from mtaw.data.units import format_date
from mtaw.project.registry import ModelRegistry

HEADER = (
    "",
    "version",
    "id",
    "model",
    "parent",
    "learnt until",
    "P@20",
    "MRR@20",
    "measured on",
    "",
)


def list_models(registry: ModelRegistry) -> str:
    """List the model versions, latest first, including the updates that were refused."""
    in_use, rows = registry.in_use(), {}
    for version, manifest in registry.manifests().items():
        status = "rolled back" if registry.is_withdrawn(version) else ""
        cells = _described(manifest) if manifest else [""] * 7
        mark = "*" if version == in_use else ""
        rows[version] = [mark, version, *cells, status if manifest else "damaged"]
    for version, record in registry.runs.records().items():
        if "refused" in record:
            rows[version] = [
                "",
                version,
                *[""] * 7,
                f"refused. {record['refused'].splitlines()[1]}",
            ]
    table = [HEADER, *(rows[version] for version in sorted(rows, reverse=True))]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    return "\n".join([*lines, f"* is in use, as {registry.link}"])


def _described(manifest: dict[str, Any]) -> list[str]:
    test, parent = manifest["metrics"]["test"], manifest.get("parent") or ""
    figures = [f"{test[name]:.2f}" if test else "" for name in ("P@20", "MRR@20")]
    until = format_date(time) if (time := manifest["data"]["learnt_until"]) else ""
    measured = "its run's test"
    if parent:
        measured = f"{manifest['nights'][-1]['examples']:,} new moves, by its parent"
    return [manifest["id"][:12], manifest["model"], parent[:12], until, *figures, measured]
