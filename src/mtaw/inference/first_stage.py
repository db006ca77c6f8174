"""The ways to a batch's best items: exactly, approximately, or by popularity.

Shapes: B prefixes, T clicks, K items in a list, d dimensions.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mtaw.data.schema import NO_ITEM
from mtaw.inference.fallback import Fallback

if TYPE_CHECKING:
    from mtaw.inference.neighbours import NeighbourSearch

SUMMED_LOGITS = 100  # the best, which count one by one in the softmax's sum

Inputs = dict[str, Any]
# Its first two results are NumPy arrays. Any others stay on its device, for the next stage.
Stage = Callable[[Inputs], Sequence[Any]]


class Retrieved(NamedTuple):
    items: np.ndarray  # [B, K or fewer], best first, and `NO_ITEM` where too few are allowed
    scores: np.ndarray
    # From a ranker's [B, K] candidates, to the `sessions`, `scores` and `columns` that it needs.
    for_ranker: Callable[[np.ndarray], Inputs]


def exactly(stages: dict[str, Stage], query: Inputs, k: int) -> Retrieved:
    inputs = query | {"k": np.array(k), "blocked": query["filter"].penalties}
    items, scores, *of_network = stages["retrieve"](inputs)

    def for_ranker(candidates: np.ndarray) -> Inputs:
        all_scores, sessions = of_network
        return {"sessions": sessions, "scores": all_scores, "columns": candidates.clip(min=0)}

    return Retrieved(np.where(scores > -np.inf, items, NO_ITEM), scores, for_ranker)


def approximately(
    stages: dict[str, Stage], search: "NeighbourSearch", query: Inputs, k: int
) -> Retrieved:
    """The prefix's own items are scored too, as a model may favour them beyond their logits."""
    (sessions,), own, excluded = stages["encode"](query), query["items"], query["excluded"]
    found, logits = search(sessions, max(k, SUMMED_LOGITS) + excluded.shape[1], query["filter"])
    log_total = search.log_total(sessions, logits[:, :SUMMED_LOGITS])
    inputs = query | {"sessions": sessions, "log_total": log_total}

    def scores_of(items: np.ndarray) -> np.ndarray:
        return stages["rescore"](inputs | {"pool": items.clip(min=0)})[0]

    own = np.where(query["filter"].allows(own), own, NO_ITEM)
    pool = np.sort(np.concatenate([own, found], axis=1), axis=1)
    is_out = (pool[..., None] == excluded[:, None]).any(axis=2) | (pool == NO_ITEM)
    is_out[:, 1:] |= pool[:, 1:] == pool[:, :-1]
    scores = np.where(is_out, np.float32(-np.inf), scores_of(pool))
    best = np.arange(len(pool))[:, None], np.argsort(-scores, kind="stable")[:, :k]
    items = np.where(is_out, NO_ITEM, pool)[best]
    return Retrieved(items, scores[best], _each_scored(scores_of, sessions))


def by_popularity(fallback: Fallback, dimension: int, query: Inputs, k: int) -> Retrieved:
    """For prefixes of which the network knows no item."""
    rows = len(query["items"])
    items = np.tile(fallback.popular(k, query["filter"]), (rows, 1))
    sessions = np.zeros((rows, dimension), np.float32)
    return Retrieved(
        items, fallback.log_shares[items], _each_scored(fallback.log_shares.take, sessions)
    )


def _each_scored(
    scores_of: Callable[[np.ndarray], np.ndarray], sessions: np.ndarray
) -> Callable[[np.ndarray], Inputs]:
    def for_ranker(candidates: np.ndarray) -> Inputs:
        columns = np.indices(candidates.shape)[1]
        return {"sessions": sessions, "scores": scores_of(candidates), "columns": columns}

    return for_ranker
