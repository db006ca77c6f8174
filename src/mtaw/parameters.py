"""All of a run's parameters, checked before any work starts."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from pydantic_core import ErrorDetails

from mtaw import __version__
from mtaw.config import limited
from mtaw.data.config import DataConfig, EngineConfig, PrefixesConfig, SessionsConfig
from mtaw.data.reading.files import without_credentials
from mtaw.data.source import source_digest
from mtaw.errors import UserError
from mtaw.files import digest
from mtaw.models.config import MODELS, ModelConfig
from mtaw.training.config import LossConfig, TrainingConfig


@dataclass(frozen=True)
class RunConfig:
    name: str = limited("default", pattern=r"^\w[\w.-]*$", max_length=100)


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True))
@dataclass(frozen=True)
class Parameters:
    run: RunConfig = field(default_factory=RunConfig)
    data: DataConfig = field(default_factory=DataConfig)
    sessions: SessionsConfig = field(default_factory=SessionsConfig)
    prefixes: PrefixesConfig = field(default_factory=PrefixesConfig)
    engine: EngineConfig = field(default_factory=EngineConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    training: TrainingConfig = field(default_factory=TrainingConfig)

    def for_the_record(self) -> dict[str, Any]:
        """As a run's files show them: without what may hold a password."""
        settings = asdict(self)
        settings["data"]["path"] = self.data.path and without_credentials(self.data.path)
        del settings["engine"]["spark"]
        return settings

    def fingerprint(self) -> str:
        """Equal for two runs only if they have the same data, settings and release."""
        settings = asdict(self)
        del settings["data"]["path"]  # the data's content counts, not its place
        del settings["engine"]  # all give the same tables
        return digest([__version__, source_digest(self.data), settings])


def parse_parameters(raw: dict[str, Any]) -> Parameters:
    try:
        parameters = TypeAdapter(Parameters).validate_python(raw)
    except ValidationError as error:
        raise UserError("\n".join(map(_explain, error.errors()))) from None
    if parameters.model.name not in MODELS:
        raise UserError(
            f"model.name: there is no model {parameters.model.name!r}. "
            f"Choose from {', '.join(MODELS)}."
        )
    return parameters


def _explain(error: ErrorDetails) -> str:
    key, value = ".".join(map(str, error["loc"])), error["input"]
    if error["type"] == "unexpected_keyword_argument":
        while isinstance(value, dict) and value:  # "los.gamma" is reported as "los"
            name, value = next(iter(value.items()))
            key += f".{name}"
        return f"Unknown parameter {key}. Did you mean {_nearest_key(key)}?"
    if error["type"] == "dataclass_type":
        members = [name for name in parameter_keys() if name.startswith(f"{key}.")]
        return f"{key} is a group of parameters. Set one of {', '.join(members)}."
    if error["type"] == "string_pattern_mismatch":
        return f"{key} may hold only letters, digits, '_', '-' and '.', but is {value!r}."
    return f"{key}: {error['msg']}, but is {value!r}."


def _nearest_key(key: str) -> str:
    keys = list(parameter_keys())
    same_ending = [name for name in keys if name.split(".")[-1] == key.lower().split(".")[-1]]
    return get_close_matches(key.lower(), same_ending or keys, n=1, cutoff=0)[0]


def parameter_keys(config: Any = Parameters, prefix: str = "") -> Iterator[str]:
    """Every valid key, such as `loss.gamma`."""
    for setting in fields(config):
        group = next(filter(is_dataclass, (setting.type, *get_args(setting.type))), None)
        if group:
            yield from parameter_keys(group, f"{prefix}{setting.name}.")
        else:
            yield prefix + setting.name
