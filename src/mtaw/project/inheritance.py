"""The data settings that a model folder records, and that its updates and evaluations inherit."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from mtaw.data.config import (
    AttributesConfig,
    ColumnsConfig,
    DataConfig,
    PrefixesConfig,
    SessionsConfig,
    event_type_names,
)
from mtaw.errors import UserError

if TYPE_CHECKING:
    from mtaw.project.parameters import Parameters

# These only describe how a file is written, so an update may set them differently.
FILE_FORMAT = (
    "separator",
    "escape",
    "zero_is_no_id",
    "column_names",
    "time_format",
    "date_order",
    "encoding",
    "max_unreadable_share",
)
# These select a part of one particular log, so they are not inherited.
OF_ONE_LOG = ("max_id", "test_share", "test_seconds", "validation_share")

Preparation = dict[str, dict[str, Any]]  # the settings by group, such as `data.columns`


def preparation_of(
    data: DataConfig, sessions: SessionsConfig, prefixes: PrefixesConfig
) -> Preparation:
    """The settings to record with a model. Paths are left out, as they may contain passwords."""
    of_sessions = asdict(sessions) | {"min_item_clicks": sessions.fewest_item_clicks}
    return {
        "data": {key: getattr(data, key) for key in ("event_types", "item_lists", *FILE_FORMAT)},
        "data.columns": asdict(data.columns),
        "data.attributes": asdict(data.attributes),
        "sessions": {key: value for key, value in of_sessions.items() if key not in OF_ONE_LOG},
        "prefixes": asdict(prefixes),
    }


def preparation_in_run(record: dict[str, Any] | None) -> Preparation:
    """Recover the settings of a format 1 folder, which does not record them, from its `run.json`.

    `min_item_clicks` is not inherited, because that filter was on by default in format 1.
    """
    if not record:
        return {}
    data, sessions, prefixes = (
        record["parameters"][key] for key in ("data", "sessions", "prefixes")
    )
    data = data | {"columns": ColumnsConfig(**data["columns"]), "attributes": AttributesConfig()}
    saved = preparation_of(
        DataConfig(**data), SessionsConfig(**sessions), PrefixesConfig(**prefixes)
    )
    del saved["sessions"]["min_item_clicks"]
    return saved


def inherit(
    parameters: "Parameters", model: Preparation, typed: dict[str, Any], *, strict: bool
) -> "Parameters":
    """Fill in the model's value for each setting that the user did not set.

    `typed` is what the user passed to this command. If `strict`, it may not contradict the model.
    """
    current = preparation_of(parameters.data, parameters.sessions, parameters.prefixes)
    defaults = preparation_of(DataConfig(), SessionsConfig(), PrefixesConfig())
    inherited: Preparation = {group: {} for group in current}
    contradictions = []
    for group, settings in model.items():
        for key, saved in settings.items():
            value = current[group][key]
            if value == defaults[group][key] and key not in _group_of(typed, group):
                inherited[group][key] = saved
            elif strict and _contradicts(group, key, value, saved):
                contradictions.append(f"{group}.{key} is {value!r}, but the model's is {saved!r}.")
    if contradictions:
        advice = "An update inherits the model's settings. Leave these out, or train anew."
        raise UserError("\n".join([*contradictions, advice]))
    columns: ColumnsConfig = replace(parameters.data.columns, **inherited["data.columns"])
    attributes = replace(parameters.data.attributes, **inherited["data.attributes"])
    # A small new log may lack some of the event types that the model was trained on.
    inherited["data"]["require_event_types"] = False
    return replace(
        parameters,
        data=replace(parameters.data, columns=columns, attributes=attributes, **inherited["data"]),
        sessions=replace(parameters.sessions, **inherited["sessions"]),
        prefixes=replace(parameters.prefixes, **inherited["prefixes"]),
    )


def _group_of(typed: dict[str, Any], group: str) -> dict[str, Any]:
    for name in group.split("."):
        typed = typed.get(name) or {}
    return typed


def _contradicts(group: str, key: str, value: Any, saved: Any) -> bool:
    if key == "event_types":
        return set(event_type_names(value)) != set(event_type_names(saved))
    if (group, key) == ("data.attributes", "item"):  # a new table may name its ids differently
        return False
    is_renamed_column = group == "data.columns" and saved is None  # it was auto-detected
    return value != saved and key not in FILE_FORMAT and not is_renamed_column
