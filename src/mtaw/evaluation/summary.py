"""A run's key figures and cautions in sentences, for the report and the console alike."""

from typing import Any

ENOUGH_SESSIONS = 100
WIDEST_INTERVAL = 10  # points of P@K
MANY_UNKNOWN_TARGETS = 25  # percent


def convergence(name: str, history: dict[str, Any]) -> dict[str, Any]:
    epochs, best = len(history["epochs"]), history["best_epoch"]
    if not epochs:
        text = f"{name} only counts clicks, so it has no training that could converge."
    elif history["cap"]:
        text = (
            f"Training ran out of epochs: {name} was still improving at epoch {epochs}. "
            "A higher training.epochs may give a better model."
        )
    else:
        text = f"Training converged: {name} was best after epoch {best} of the {epochs} tried."
    return {"converged": not history["cap"], "epochs": epochs, "best_epoch": best, "text": text}


def key_figures(headline: dict[str, Any] | None) -> list[str]:
    """The headline, then its lead over each baseline."""
    if not headline:
        return []
    hit_rate, reciprocal_rank = f"P@{headline['k']}", f"MRR@{headline['k']}"
    return [
        f"{headline['model']} gets {hit_rate} {_with_interval(headline[hit_rate])} and "
        f"{reciprocal_rank} {_with_interval(headline[reciprocal_rank])}, on "
        f"{_size(headline)}.",
        *(
            f"Against {name}: {hit_rate} {_with_interval(leads[hit_rate], sign='+')}."
            for name, leads in headline["lead_over"].items()
        ),
    ]


def live_figures(headline: dict[str, Any] | None, live: dict[str, Any]) -> list[str]:
    if not headline or not live:
        return []
    names = f"P@{headline['k']}", f"MRR@{headline['k']}"
    ours, rule = (
        " and ".join(f"{name} {live[model][name]:.2f}" for name in names)
        for model in (headline["model"], "live_rule")
    )
    return [f"Fed the live events, it gets {ours}, and the untrained live_rule {rule}."]


def cautions_about(headline: dict[str, Any] | None) -> list[str]:
    if not headline:
        return []
    metric, cautions = f"P@{headline['k']}", []
    low, high = headline[metric]["low"], headline[metric]["high"]
    if headline["sessions"] < ENOUGH_SESSIONS or high - low > WIDEST_INTERVAL:
        cautions.append(
            f"The test set is too small to trust: with {_size(headline)}, {metric} could be "
            f"anywhere from {low:.0f} to {high:.0f}."
        )
    if unbeaten := [n for n, leads in headline["lead_over"].items() if leads[metric]["low"] <= 0]:
        cautions.append(
            f"In {metric}, the model is not clearly better than {' or '.join(unbeaten)}."
        )
    if (share := headline["unknown_target_share"]) > MANY_UNKNOWN_TARGETS:
        cautions.append(
            f"{share:.0f}% of the moves go to items that the model does not know. "
            "More frequent updates would lower that, and live events would reach them sooner."
        )
    return cautions


def _size(headline: dict[str, Any]) -> str:
    counts = {"example": headline["examples"], "session": headline["sessions"]}
    return " in ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items())


def _with_interval(figure: dict[str, float], sign: str = "") -> str:
    value, low, high = (f"{figure[key]:{sign}.2f}" for key in ("value", "low", "high"))
    return f"{value} (95% interval {low} to {high})"
