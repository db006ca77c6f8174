"""All of a run's parameters, checked before any work starts."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from difflib import get_close_matches
from typing import Any, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from pydantic_core import ErrorDetails

from mtaw.artifacts.manifest import read_manifest
from mtaw.config import limited
from mtaw.credentials import scrubbed, without_credentials
from mtaw.data.config import DataConfig, EngineConfig, PrefixesConfig, SessionsConfig
from mtaw.errors import UserError
from mtaw.files import code_digest, digest
from mtaw.models.registry import AUTO, MODELS, contenders, model_class
from mtaw.plugins import is_plugin, plugin_digest
from mtaw.project.kinds import KINDS
from mtaw.project.tracking import MlflowConfig
from mtaw.project.versions import NAME_PATTERN
from mtaw.serving.config import EvaluateConfig, RecommendConfig, UpdateConfig
from mtaw.study.config import ExperimentsConfig, Space, TuningConfig
from mtaw.training.config import LOSSES, RECIPE_GROUPS, LossConfig, Recipe, TrainingConfig

LOCATIONS = ("path", "test_path", "catalogue")  # the keys under `data` that may be URLs


@dataclass(frozen=True)
class RunConfig:
    name: str = limited("default", pattern=NAME_PATTERN, max_length=100)


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True))
@dataclass(frozen=True)
class Parameters:
    run: RunConfig = field(default_factory=RunConfig)
    data: DataConfig = field(default_factory=DataConfig)
    sessions: SessionsConfig = field(default_factory=SessionsConfig)
    prefixes: PrefixesConfig = field(default_factory=PrefixesConfig)
    engine: EngineConfig = field(default_factory=EngineConfig)
    # `mtaw.project.model_settings` checks the rest of this, and fills in the defaults.
    model: dict[str, Any] = field(default_factory=lambda: {"name": AUTO})
    loss: LossConfig = field(default_factory=LossConfig)
    training: TrainingConfig = field(default_factory=TrainingConfig)
    recipes: dict[str, Recipe] = field(default_factory=dict)
    recommend: RecommendConfig = field(default_factory=RecommendConfig)
    evaluate: EvaluateConfig = field(default_factory=EvaluateConfig)
    update: UpdateConfig = field(default_factory=UpdateConfig)
    experiments: ExperimentsConfig = field(default_factory=ExperimentsConfig)
    tuning: TuningConfig = field(default_factory=TuningConfig)
    mlflow: MlflowConfig = field(default_factory=MlflowConfig)

    def for_the_record(self, kind: str = "training") -> dict[str, Any]:
        """What this kind of run reads, without what may hold a password."""
        settings = self._without_secrets()
        recipes, spaces = settings["recipes"], settings["tuning"]["spaces"]
        first, *others = contenders(self.model["name"])
        shown = self.experiments.models if kind == "experiments" else others
        settings["recipes"] = {name: recipes[name] for name in shown}
        settings["tuning"]["spaces"] = {first: spaces.get(first, {})}
        groups = "run", "data", "sessions", "engine", *KINDS[kind].parameters
        record = {group: settings[group] for group in groups}
        return record | {"training": {"seed": self.training.seed}} if kind == "update" else record

    def for_viewing(self, mark: str) -> dict[str, Any]:
        """As plain values, each group marked as not being those of a run."""
        note = {"(defaults)": mark}
        return {group: note | values for group, values in self._without_secrets().items()}

    def digests(self, kind: str) -> dict[str, str]:
        """Of the code, and of each group of settings that may change this kind of run's files."""
        settings = self.for_the_record(kind)
        for key in LOCATIONS:
            del settings["data"][key]  # the content counts
        del settings["engine"]  # all give the same tables
        if "model" in settings:
            settings["model"] = [self.model, self.recipes[contenders(self.model["name"])[0]].model]
        for recipe in (settings, *settings.get("recipes", {}).values()):
            # A training may resume on other hardware.
            recipe.get("training", {}).update(device=None, precision=None)
        if KINDS[kind].uses_a_model:
            settings[kind]["model"] = read_manifest(getattr(self, kind).folder)["id"]
        elif "recipes" in settings:
            names = [*self.recipes, *(recipe.loss.name for recipe in self.recipes.values())]
            settings["recipes"] = [settings["recipes"], self.model, plugin_digest(names)]
        of_groups = {group: digest(values) for group, values in settings.items()}
        return {"kind": kind, "code": code_digest()} | of_groups

    def _without_secrets(self) -> dict[str, Any]:
        settings = asdict(self)
        for key in LOCATIONS:
            settings["data"][key] = (path := settings["data"][key]) and without_credentials(path)
        if download := settings["data"]["download"]:
            download["url"] = without_credentials(download["url"])
        settings["mlflow"]["uri"] = self.mlflow.uri and without_credentials(self.mlflow.uri)
        del settings["engine"]["spark"]
        return settings


_ADAPTER = TypeAdapter(Parameters)


def parse_parameters(raw: dict[str, Any]) -> Parameters:
    """Each model gets its own recipe, over which the user's `model`, `loss` and `training` win."""
    raw = _with_own_loss_settings(raw) | {"experiments": _as_lists(raw.get("experiments", {}))}
    if isinstance(raw.get("recipes"), dict):
        raw["recipes"] = {name: _with_own_loss_settings(r) for name, r in raw["recipes"].items()}
    parameters = _validate(raw)
    name = str(parameters.model.get("name", AUTO))
    _require_models("model.name", contenders(name))
    _require_models("recipes", parameters.recipes)
    _require_models("tuning.spaces", parameters.tuning.spaces)
    study = _checked_study(parameters.experiments, name)

    given = {
        group: {key: getattr(getattr(parameters, group), key) for key in raw.get(group, {})}
        for group in ("loss", "training")
    }
    names = dict.fromkeys([*MODELS, *contenders(name), *study.models, *parameters.recipes])
    recipes = {each: _recipe(each, parameters, raw, given) for each in names}
    spaces = {
        name: _parse_space(f"tuning.spaces.{name}", space, given | {"model": parameters.model})
        for name, space in parameters.tuning.spaces.items()
    }
    first = recipes[contenders(name)[0]]
    return replace(
        parameters,
        model=parameters.model | {"name": name},
        loss=first.loss,
        training=first.training,
        recipes=recipes,
        experiments=study,
        tuning=replace(parameters.tuning, spaces=spaces),
    )


def _recipe(name: str, parameters: Parameters, raw: Any, given: dict[str, Any]) -> Recipe:
    recipe = parameters.recipes.get(name, Recipe()).but(**given).but(model={"name": name})
    of_loss = raw.get("recipes", {}).get(name, {}).get("loss", {}) | given["loss"]
    if is_plugin(name) and not {"name", "gamma"} & of_loss.keys():
        recipe = recipe.but(loss={"gamma": 0})  # cross-entropy, as the baselines have
    if given["loss"].get("name") == "aw" and "gamma" not in given["loss"] and not recipe.loss.gamma:
        recipe = recipe.but(loss={"gamma": LossConfig.gamma})
    if recipe.loss.name not in LOSSES and not is_plugin(recipe.loss.name):
        raise UserError(
            f"loss.name: there is no loss {recipe.loss.name!r}. Choose from {', '.join(LOSSES)}, "
            "or name your own as package.module:Class."
        )
    if "gamma" in given["loss"] and given["loss"].get("name", "aw") in LOSSES.keys() - {"aw"}:
        raise UserError(f"loss.gamma is not read by {recipe.loss.name}, but only by aw.")
    return recipe


def _with_own_loss_settings(groups: Any) -> Any:
    """Move the keys that not all losses have to `loss.own`, for the named loss to check."""
    if not isinstance(groups, dict) or not isinstance(loss := groups.get("loss"), dict):
        return groups
    shared = {key: loss[key] for key in loss if key in LossConfig.__dataclass_fields__}
    own = {key: loss[key] for key in loss if key not in shared}
    return groups | {"loss": shared | {"own": own} if own else shared}


@contextmanager
def explaining(where: str = "") -> Iterator[None]:
    """Turn pydantic's errors into plain ones, each of which begins with `where`."""
    try:
        yield
    except ValidationError as error:
        causes = "\n".join(where + _explain(cause) for cause in error.errors())
        raise UserError(scrubbed(causes)) from None


def _validate(raw: dict[str, Any], where: str = "") -> Parameters:
    with explaining(where):
        return _ADAPTER.validate_python(raw)


def _as_lists(experiments: Any) -> Any:
    """So that `experiments.seeds:0` and `experiments.models:mtaw,narm` need no brackets."""
    if not isinstance(experiments, dict):
        return experiments
    return experiments | {
        key: [] if value is None else [part.strip() for part in str(value).split(",")]
        for key, value in experiments.items()
        if key in ("models", "seeds", "gammas") and not isinstance(value, list | tuple)
    }


def _require_models(key: str, names: Iterable[str]) -> None:
    for name in names:
        if name not in MODELS and not is_plugin(name):
            raise UserError(
                f"{key}: there is no model {name!r}. Choose from {', '.join(MODELS)}, or name your "
                "own as package.module:Class."
            )


def _checked_study(study: ExperimentsConfig, model: str) -> ExperimentsConfig:
    """A subject that the user names is always among the models."""
    if subject := study.subject or (model if is_plugin(model) else None):
        _require_models("experiments.subject", [subject])
        study = replace(study, models=tuple(dict.fromkeys([*study.models, subject])))
    _require_models("experiments.models", study.models)
    if not study.models or not study.seeds:
        raise UserError("experiments.models and experiments.seeds each need at least one value.")
    for seed in study.seeds:
        _validate({"training": {"seed": seed}}, "experiments.seeds: ")
    for gamma in study.gammas:
        _validate({"loss": {"gamma": gamma}}, "experiments.gammas: ")
    return replace(study, subject=subject or "mtaw")


def _parse_space(key: str, space: Space, given: dict[str, dict[str, Any]]) -> Space:
    """With its values in their own types, and without the settings that the user has fixed."""

    def typed(group: str, name: str, value: Any) -> Any:
        parameters = _validate(_with_own_loss_settings({group: {name: value}}), f"{key}: ")
        if group not in RECIPE_GROUPS or name == "name":
            raise UserError(f"{key}: {group}.{name} cannot be searched.")
        return value if group == "model" else getattr(getattr(parameters, group), name, value)

    return {
        group: {
            name: [typed(group, name, value) for value in values]
            for name, values in settings.items()
            if values and (name == "name" or name not in given.get(group, {}))
        }
        for group, settings in space.items()
    }


def _explain(error: ErrorDetails) -> str:
    key, value = ".".join(map(str, error["loc"])), error["input"]
    if error["type"] == "unexpected_keyword_argument":
        while isinstance(value, dict) and value:  # "los.gamma" is reported as "los"
            name, value = next(iter(value.items()))
            key += f".{name}"
        return unknown_key(key)
    if error["type"] == "dataclass_type" or (
        error["type"] == "dict_type" and key.endswith("model")
    ):
        members = [name for name in _keys_beside(key) if name.startswith(f"{key}.")]
        return f"{key} is a group of parameters. Set one of {', '.join(members)}."
    if error["type"] == "string_pattern_mismatch":
        return f"{key} may hold only letters, digits, '_', '-' and '.', but is {value!r}."
    return f"{key}: {error['msg']}, but is {value!r}."


def unknown_key(key: str) -> str:
    return f"Unknown parameter {key}. Did you mean {_nearest_key(key)}?"


def _nearest_key(key: str) -> str:
    keys = _keys_beside(key)
    same_ending = [name for name in keys if name.split(".")[-1] == key.lower().split(".")[-1]]
    if key.startswith(RECIPE_GROUPS):  # so model.epochs means training.epochs, not update.epochs
        same_ending.sort(key=lambda name: not name.startswith(RECIPE_GROUPS))
        del same_ending[1:]
    return get_close_matches(key.lower(), same_ending or keys, n=1, cutoff=0)[0]


def _keys_beside(key: str) -> list[str]:
    match key.split("."):
        case ["recipes", model, *_]:
            return list(parameter_keys(Recipe, f"recipes.{model}."))
        case ["tuning", "spaces", model, *_]:
            return list(parameter_keys(Recipe, f"tuning.spaces.{model}."))
        case _:
            return list(parameter_keys())


def parameter_keys(config: Any = Parameters, prefix: str = "") -> Iterator[str]:
    """Every valid key, such as `loss.gamma`. A mapping, such as `recipes`, counts as one."""
    for setting in fields(config):
        group = next(filter(is_dataclass, (setting.type, *get_args(setting.type))), None)
        if setting.name == "model" and get_origin(setting.type) is dict:
            configs = (model_class(name).Config for name in MODELS)
            yield from {
                key: None for own in configs for key in parameter_keys(own, f"{prefix}model.")
            }
        elif setting.name == "own":
            continue  # the named loss declares these
        elif group and get_origin(setting.type) is not dict:
            yield from parameter_keys(group, f"{prefix}{setting.name}.")
        else:
            yield prefix + setting.name
