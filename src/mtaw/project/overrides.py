"""The syntax of `--params` and `--params-file`."""

import io
import json
import re
from collections.abc import Iterable
from typing import Any, BinaryIO

import yaml
from omegaconf import OmegaConf

from mtaw.errors import UserError

ID_KEYS = ("recommend.allow", "recommend.block", "data.event_types", "run.name")
_KEY_AND_SEPARATOR = r"\s*([A-Za-z_][\w.-]*)\s*[:=]"
# A comma ends an item only before another key, and never inside a list's brackets.
_BETWEEN_ITEMS = re.compile(r",(?=\s*[A-Za-z_][\w.-]*\s*[:=])(?![^\[]*\])")


def parse_overrides(options: Iterable[str]) -> dict[str, Any]:
    """Nested parameters from `key:value` or `key=value` items. The last of a key wins.

    Values stay text until the parameter's own type converts them, so `007` can be a name.

    >>> parse_overrides(["loss.gamma:6,run.name=007", "data.event_types:[view,cart]"])
    {'loss': {'gamma': '6'}, 'run': {'name': '007'}, 'data': {'event_types': ['view', 'cart']}}
    """
    overrides: dict[str, Any] = {}
    for option in filter(str.strip, options):
        for item in _BETWEEN_ITEMS.split(option.rstrip(", ")):
            match = re.fullmatch(rf"{_KEY_AND_SEPARATOR}(.*)", item, re.DOTALL)
            if not match:
                raise UserError(f"--params takes key:value or key=value, not {item!r}.")
            *groups, name = match[1].split(".")
            level = overrides
            for group in groups:
                level = level.setdefault(group, {})
                if not isinstance(level, dict):
                    raise UserError(f"--params gives {group} a value, and also sets {match[1]}.")
            level[name] = _parse_value(match[2].strip())
    return overrides


def with_file(file: BinaryIO, overrides: dict[str, Any]) -> Any:
    """The parameters in a YAML file, read as Kedro reads its own. `overrides` win over them."""
    content = file.read()
    text = content.decode(json.detect_encoding(content))
    parameters = OmegaConf.load(io.StringIO(text))
    if not parameters or not OmegaConf.is_dict(parameters):
        raise UserError(f"{file.name} holds no parameters, such as `loss: {{gamma: 6}}`.")
    try:
        merged = OmegaConf.to_container(OmegaConf.merge(parameters, overrides))
    except TypeError:
        raise UserError(f"{file.name} and --params give one key a list and a group.") from None
    return with_ids_as_written(merged, text)


def with_ids_as_written(parameters: Any, text: str, root: str = "") -> Any:
    """Restore the original spelling of the ids that these parameters took from this YAML text.

    YAML would otherwise read 007, 010 and 1.10 as the numbers 7, 8 and 1.1:

    >>> text = "recommend: {block: [007, 010, 1.10]}"
    >>> with_ids_as_written({"recommend": {"block": [7, 8, 1.1]}}, text)
    {'recommend': {'block': ['007', '010', '1.10']}}
    """
    if not any(key.split(".")[1] in text for key in ID_KEYS):
        return parameters
    loaded = OmegaConf.to_container(OmegaConf.load(io.StringIO(text)))
    written = yaml.load(text, yaml.BaseLoader)
    for key in ID_KEYS:
        value, (group, name) = _value_at(parameters, key), key.split(".")
        if value is not None and value == _value_at(loaded, root + key):
            as_written = _value_at(written, root + key) or value
            parameters = parameters | {group: parameters[group] | {name: as_written}}
    return parameters


def _value_at(parameters: Any, key: str) -> Any:
    for name in key.split("."):
        parameters = parameters.get(name) if isinstance(parameters, dict) else None
    return parameters


def _parse_value(text: str) -> Any:
    if text == "null":
        return None
    if text.startswith("[") and text.endswith("]"):
        try:
            return yaml.load(text, yaml.BaseLoader)  # this loader keeps every value as text
        except yaml.YAMLError as error:
            raise UserError(f"--params: {text} is not a list such as [a,b].") from error
    return text.replace("${", r"\${")  # OmegaConf would interpolate it
