"""Check the `model.` and `loss.` settings against the models and losses that read them.

Each model declares its settings in its own file, so this imports torch. The rest of the parameters
are checked without it.
"""

from collections.abc import Collection
from dataclasses import asdict, fields, replace
from typing import Any

from pydantic import TypeAdapter

from mtaw.artifacts.migrations import migrate_settings
from mtaw.errors import UserError
from mtaw.models.base import SoftmaxModel
from mtaw.models.registry import MODELS, contenders, model_class
from mtaw.project.parameters import Parameters, explaining, unknown_key
from mtaw.training.config import LOSSES, LossConfig
from mtaw.training.objectives import objective_class


def settings_of(name: str) -> list[str]:
    config = model_class(name).Config
    if "__dataclass_fields__" not in vars(config):
        raise UserError(f"The Config of {name} needs the decorator @dataclass(frozen=True).")
    return [setting.name for setting in fields(config)]


def with_model_settings(parameters: Parameters, chosen: Collection[str]) -> Parameters:
    """Each recipe gets all its model's settings, in their own types, and no others.

    The user's `model.` settings win. Each must be read by at least one of the `chosen` models.
    """
    given = {key: value for key, value in parameters.model.items() if key != "name"}
    for key in given:
        _require_read("model", key, chosen)
    if parameters.loss.self_supervision and not any(map(_has_a_second_task, chosen)):
        raise UserError(f"loss.self_supervision is not read by {' or '.join(chosen)}.")
    recipes = {}
    for name, recipe in parameters.recipes.items():
        own = _typed(f"recipes.{name}.model", name, migrate_settings(recipe.model))
        read = {key: value for key, value in given.items() if key in own}
        recipes[name] = replace(
            recipe, model=_typed("model", name, own | read), loss=_typed_loss(recipe.loss)
        )
    spaces = {
        name: space | {"model": _typed_choices(name, space["model"])} if "model" in space else space
        for name, space in parameters.tuning.spaces.items()
    }
    name = parameters.model["name"]
    return replace(
        parameters,
        model=recipes[contenders(name)[0]].model | {"name": name},
        loss=recipes[contenders(name)[0]].loss,
        recipes=recipes,
        tuning=replace(parameters.tuning, spaces=spaces),
    )


def _typed(group: str, name: str, settings: dict[str, Any]) -> dict[str, Any]:
    for key in settings:
        _require_read(group, key, [name])
    with explaining(f"{group}."):
        return asdict(TypeAdapter(model_class(name).Config).validate_python(settings))


def _typed_loss(loss: LossConfig) -> LossConfig:
    objective = objective_class(loss.name)
    settings = [setting.name for setting in fields(objective)]
    for key in loss.own.keys() - settings:
        own = [name for name in settings if name not in vars(loss)]
        has = f" The loss {loss.name} also has {', '.join(own)}." if own else ""
        if readers := [n for n in LOSSES if key in objective_class(n).__dataclass_fields__]:
            raise UserError(f"loss.{key} is not read by {loss.name}, but only by {readers[0]}.")
        raise UserError(unknown_key(f"loss.{key}") + has)
    with explaining("loss."):
        typed = TypeAdapter(objective).validate_python(loss.values_of(settings))
    return replace(
        loss, own={key: getattr(typed, key) for key in settings if key not in vars(loss)}
    )


def _typed_choices(name: str, choices: dict[str, Any]) -> dict[str, Any]:
    group = f"tuning.spaces.{name}.model"
    return {
        key: [_typed(group, name, {"name": name, key: value})[key] for value in values]
        for key, values in choices.items()
    }


def _require_read(group: str, key: str, names: Collection[str]) -> None:
    if any(key in settings_of(name) for name in names):
        return
    if not (readers := [name for name in MODELS if key in settings_of(name)]):
        raise UserError(unknown_key(f"{group}.{key}"))
    own = dict.fromkeys(each for name in names for each in settings_of(name) if each != "name")
    raise UserError(
        f"{group}.{key} is not read by {' or '.join(names)}, but only by {', '.join(readers)}. "
        + (f"Leave it out, or choose from {', '.join(own)}." if own else "Leave it out.")
    )


def _has_a_second_task(name: str) -> bool:
    none = SoftmaxModel.self_supervised_losses
    return getattr(model_class(name), "self_supervised_losses", none) is not none
