"""Which models the study trains, and with which settings. Each recipe here is one cell."""

from mtaw.models.registry import BASELINES
from mtaw.plugins import is_plugin
from mtaw.study.config import ExperimentsConfig
from mtaw.training.config import Recipe


def is_baseline(name: str, subject: str | None) -> bool:
    """Beside `mtaw`, its own variants are not baselines."""
    return name != subject and not (subject == "mtaw" and name in ("mtaw_plus", "mtaw_paper"))


def comparison(name: str, recipes: dict[str, Recipe], study: ExperimentsConfig) -> list[Recipe]:
    """The recipes for a model's row of Table 2, one for each seed."""
    if name not in (*study.models, *BASELINES):
        return []
    recipe = recipes[name]
    if recipe.loss.softmax == "auto":
        recipe = recipe.but(loss={"softmax": study.softmax})
    seeds = list(dict.fromkeys(study.seeds))
    is_featured = name in (study.subject, "mtaw", "mtaw_plus", "mtaw_paper")
    count = len(seeds) if is_featured else study.baseline_seeds
    return [recipe.but(training={"seed": seed}) for seed in seeds[:count]]


def of_own_models(recipes: dict[str, Recipe], study: ExperimentsConfig) -> list[Recipe]:
    own = dict.fromkeys(filter(is_plugin, study.models))
    return [recipe for name in own for recipe in comparison(name, recipes, study)]


def gamma_sweep(recipes: dict[str, Recipe], study: ExperimentsConfig) -> list[Recipe]:
    """The recipes for Figure 2, including its reference, γ=0, which is plain cross-entropy."""
    gammas = sorted({0.0, *study.gammas}) if study.gammas else []
    cells = [r for r in comparison(str(study.subject), recipes, study) if "dimension" in r.model]
    aw = {"name": "aw", "own": {}}
    return [recipe.but(loss=aw | {"gamma": gamma}) for gamma in gammas for recipe in cells]


def ablation(recipes: dict[str, Recipe], study: ExperimentsConfig) -> list[Recipe]:
    cells = comparison(str(study.subject), recipes, study) if study.ablation else []
    return [
        recipe.but(model={"enhance_interests": False})
        for recipe in cells
        if "enhance_interests" in recipe.model
    ]
