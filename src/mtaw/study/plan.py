"""Which models the study trains, and with which settings. Each recipe here is one cell."""

from mtaw.models.registry import BASELINES
from mtaw.study.config import ExperimentsConfig
from mtaw.training.config import Recipe

SUBJECT = "mtaw"


def is_baseline(name: str) -> bool:
    return not name.startswith(SUBJECT)


def comparison(name: str, recipes: dict[str, Recipe], study: ExperimentsConfig) -> list[Recipe]:
    """The recipes for a model's row of Table 2, one for each seed."""
    if name not in (*study.models, *BASELINES):
        return []
    recipe = recipes[name]
    if recipe.loss.softmax == "auto":
        recipe = recipe.but(loss={"softmax": study.softmax})
    seeds = list(dict.fromkeys(study.seeds))
    count = study.baseline_seeds if is_baseline(name) else len(seeds)
    return [recipe.but(training={"seed": seed}) for seed in seeds[:count]]


def gamma_sweep(recipes: dict[str, Recipe], study: ExperimentsConfig) -> list[Recipe]:
    """The recipes for Figure 2, including its reference, γ=0, which is plain cross-entropy."""
    gammas = sorted({0.0, *study.gammas}) if study.gammas else []
    cells = comparison(SUBJECT, recipes, study)
    return [recipe.but(loss={"gamma": gamma}) for gamma in gammas for recipe in cells]


def ablation(recipes: dict[str, Recipe], study: ExperimentsConfig) -> list[Recipe]:
    cells = comparison(SUBJECT, recipes, study) if study.ablation else []
    return [recipe.but(model={"enhance_interests": False}) for recipe in cells]
