"""Score models on held-out examples, and measure all that a report shows of them."""

from typing import Any

import numpy as np

from mtaw.data.events import Events
from mtaw.data.examples import Examples
from mtaw.evaluation.breakdowns import breakdowns
from mtaw.evaluation.by_target import metrics_by_target
from mtaw.evaluation.held_out import HeldOut
from mtaw.evaluation.intervals import lead_interval, score_interval
from mtaw.evaluation.live import LIVE_RULE, live_lists, rule_lists
from mtaw.evaluation.metrics import CUTOFFS, example_scores, ranking_metrics
from mtaw.evaluation.predictability import predictability
from mtaw.inference.filters import Filter
from mtaw.inference.scorer import Scorer
from mtaw.inference.stages import scorer_of
from mtaw.models.base import Model
from mtaw.models.counting.popular import Popular
from mtaw.models.registry import BASELINES, build_model

COMPARED_EXAMPLES = 2000


def baselines(clicks: np.ndarray) -> dict[str, Model]:
    """From each item's clicks."""
    return {name: _counted(name, clicks, len(clicks)) for name in BASELINES}


def as_baseline(model: Model, test: Examples) -> Model:
    """`recent_items` then lists a session's own items even if training lacks them, as a shop's
    "recently viewed" box does. Any other model stays as it is.
    """
    if model.config.name != "recent_items":
        return model
    with_unknown = max(model.item_count, int(test.clicks.max()) + 1)
    return _counted(model.config.name, model.fallback.cpu().numpy(), with_unknown).to(model.device)


def _counted(name: str, clicks: np.ndarray, item_count: int) -> Model:
    model = build_model({"name": name}, item_count)
    assert isinstance(model, Popular)
    model.fit_counts(clicks)
    return model


def assess(
    models: dict[str, Model],
    others: dict[str, Model],
    subject: str,
    test: HeldOut,
    learnt: Events,
    k: int,
    in_stock_only: bool,
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The lists of the models and of the baselines in `others`, and the results.

    The headline is `subject`'s, at `k`.
    """
    examples, cutoffs = test.examples, sorted({k, *CUTOFFS})
    is_cold = np.append(others["popular"].fallback.cpu().numpy() == 0, True)
    is_cold_target = is_cold.take(examples.targets, mode="clip")
    available = np.append(test.products.available() | (not in_stock_only), True)
    models = models | {n: as_baseline(m, examples) for n, m in others.items() if n not in models}
    ranked, live, by_target, scores = {}, {}, {}, {}
    retrieval: dict[str, Any] = {"method": "exact"}
    for name, model in models.items():
        scorer = scorer_of(model, examples.products)
        allowed = Filter(available, scorer.item_count)
        frozen = scorer.lists(examples, cutoffs[-1], allowed)
        ranked[name] = lists = frozen.items
        by_target[name] = metrics_by_target(
            scorer, examples, lists, cutoffs, allowed, is_cold_target
        )
        if scorer.search and name == subject:
            retrieval = _agreement(
                scorer_of(model, examples.products, exact=True), examples, frozen.items, allowed
            )
        of_examples = example_scores(lists, examples.targets, [k])
        scores[name] = {metric: of_examples[metric] for metric in (f"P@{k}", f"MRR@{k}")}
        if examples.live_events is not None:
            live[name] = (
                lists if name in BASELINES else live_lists(scorer, examples, frozen, allowed)
            )
    if live:
        live[LIVE_RULE] = rule_lists(learnt, examples, cutoffs[-1], available)

    def metrics(of_models: dict[str, np.ndarray]) -> dict[str, dict[str, float]]:
        of_test = examples.targets, test.item_count, cutoffs
        return {name: ranking_metrics(lists, *of_test) for name, lists in of_models.items()}

    return ranked, {
        "headline": {"model": subject, "k": k} | _headline(subject, scores, test),
        "test": metrics(ranked),
        "test_live": metrics(live),
        "test_by_target": by_target,
        "retrieval": retrieval,
        "catalogue_shown": _shown(ranked[subject][:, :k], test, is_cold),
        "test_breakdowns": breakdowns(test, scores),
        "predictability": predictability(
            examples, test.item_count, ranked[subject], ranked["popular"]
        ),
    }


def _agreement(
    exact: Scorer, examples: Examples, served: np.ndarray, allowed: Filter
) -> dict[str, Any]:
    """How approximate retrieval's lists compare with exact ones, on a sample of the examples."""
    rows = np.random.default_rng(0).permutation(len(examples))[:COMPARED_EXAMPLES]
    sample, served = examples.take(rows), served[rows, :20]
    lists = exact.lists(sample, 20, allowed).items
    is_shared = (lists[..., None] == served[:, None]).any(axis=2)[lists >= 0]
    ours, theirs = (example_scores(each, sample.targets)["P@20"].mean() for each in (served, lists))
    figures = {"overlap@20": is_shared.mean(), "P@20": ours, "exact_P@20": theirs}
    return {"method": "approximate", "examples": len(rows)} | {
        name: 100 * float(value) for name, value in figures.items()
    }


def _shown(lists: np.ndarray, test: HeldOut, is_cold: np.ndarray) -> dict[str, Any]:
    """How many of the shop's products some list holds. With no table, they are the learnt items."""
    products, listed = test.products, lists[lists >= 0]
    has_table = bool(products.catalogue) and not products.catalogue.from_log
    items = np.flatnonzero(products.rows >= 0) if has_table else np.arange(test.item_count)
    is_shown, cold = np.isin(items, listed), is_cold.take(items, mode="clip")
    return {
        "products": len(items),
        "shown": int(is_shown.sum()),
        "cold_products": int(cold.sum()),
        "cold_clicked": int(np.isin(items[cold], test.examples.clicks).sum()),
        "cold_shown": int(is_shown[cold].sum()),
        "cold_share_of_lists": 100 * is_cold.take(listed, mode="clip").sum() / max(len(listed), 1),
    }


def _headline(
    subject: str, scores: dict[str, dict[str, np.ndarray]], test: HeldOut
) -> dict[str, Any]:
    examples, own = test.examples, scores[subject]
    sessions, known = examples.sessions, examples.known(test.item_count)
    return {
        "examples": len(examples),
        "sessions": int(sessions[-1]) + 1,
        **{metric: score_interval(values, sessions) for metric, values in own.items()},
        "lead_over": {
            name: {m: lead_interval(own[m] - scores[name][m], sessions) for m in own}
            for name in BASELINES
            if name != subject
        },
        "unknown_target_share": 100 * float(np.mean(examples.targets >= test.item_count)),
        "fallback_share": 100 * float(np.mean(known.lengths == 0)),
    }
