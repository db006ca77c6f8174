"""How `mtaw_plus` scores with its ranker, in one compiled call that holds no lock on Python.

Shapes: B prefixes, K candidates, F features, N items.
"""

from typing import NamedTuple

import numpy as np

from mtaw.models import evidence
from mtaw.models.forecast import Question, Weights, forecast, log_probabilities
from mtaw.models.loops import Layer, add_multiple, best_of, compiled, dot, linear, unit_rows
from mtaw.models.past_sessions import TRAITS
from mtaw.models.top import NO_ITEM

PROPOSED_SHARE = 0.3  # of the candidates come from similar sessions, at most
LEAST_LOG_PROBABILITY = -16  # a filter can leave only items less likely than any the ranker has met
# A candidate's features: its log probability, and then from these columns on...
COSINES, EVIDENCE = 1, 6
OWN_TRAITS = EVIDENCE + evidence.FEATURES
LAST_CLICKS_TRAITS = OWN_TRAITS + TRAITS
FEATURES = LAST_CLICKS_TRAITS + TRAITS


class Parts(NamedTuple):
    network: Weights
    past: evidence.Past
    traits: np.ndarray  # [N, TRAITS]
    size: int  # K
    mean: np.ndarray  # this and the rest are the ranker's
    spread: np.ndarray
    correction: np.ndarray
    hidden: tuple[Layer, Layer]


@compiled
def reranked_lists(parts: Parts, question: Question, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The best `k` items and their scores. The network orders those that are no candidates."""
    items, of_items, features, best, of_best = candidates(parts, question, k)
    others = k if k > parts.size else 0
    pool = np.empty((len(items), parts.size + others), np.int64)
    scores = np.empty(pool.shape, np.float32)
    for row in range(len(items)):
        ranked, lowest = _rank(parts, of_items[row], features[row]), 0.0
        for column, item in enumerate(items[row]):
            pool[row, column], scores[row, column] = item, ranked[column]
            if item != NO_ITEM:
                lowest = min(lowest, ranked[column])
        for column in range(others):
            pool[row, parts.size + column] = best[row, column]
            scores[row, parts.size + column] = lowest + of_best[row, column]
    return best_of(pool, scores, k)


@compiled
def candidates(parts: Parts, question: Question, k: int) -> tuple[np.ndarray, ...]:
    """[B, K] items, the network's log probabilities of them, and their [B, K, F] features.

    Then the network's own list of at least `k` items, and its log probabilities.
    """
    found, best, of_best = forecast(parts.network, question, max(k, parts.size))
    items = np.full((len(best), parts.size), NO_ITEM)
    features = np.zeros((len(best), parts.size, FEATURES), np.float32)
    proposals = int(PROPOSED_SHARE * parts.size)
    for row in range(len(items)):
        of_the_past = features[row, :, EVIDENCE:OWN_TRAITS]
        evidence.shortlist(parts.past, question, row, best[row], proposals, items[row], of_the_past)
    of_items = log_probabilities(parts.network, question, found, items)
    for row in range(len(items)):
        prefix, described = question.clicks[row, : question.lengths[row]], features[row]
        _add_cosines(parts.network.items, prefix, found.sessions[row], items[row], described)
        for column, item in enumerate(items[row]):
            described[column, 0] = max(of_items[row, column], LEAST_LOG_PROBABILITY)
            for trait in range(TRAITS):
                described[column, OWN_TRAITS + trait] = parts.traits[item, trait]
                described[column, LAST_CLICKS_TRAITS + trait] = parts.traits[prefix[-1], trait]
    return items, of_items, features, best, of_best


@compiled
def _add_cosines(
    table: np.ndarray,
    prefix: np.ndarray,
    session: np.ndarray,
    items: np.ndarray,
    features: np.ndarray,
) -> None:
    """With the session, the last two clicks, the latest clicks, and the nearest click."""
    clicks, units, last = unit_rows(table, prefix), unit_rows(table, items), len(prefix) - 1
    latest, total = np.zeros_like(session), (1 - 0.7 ** len(prefix)) / 0.3
    for back in range(len(prefix)):
        add_multiple(latest, np.float32(0.7**back / total), clicks[last - back])
    for column in range(len(units)):
        unit, cosines = units[column], features[column, COSINES:EVIDENCE]
        cosines[0], cosines[3], cosines[4] = dot(unit, session), dot(unit, latest), -1
        for back in range(len(prefix)):
            cosine = dot(unit, clicks[last - back])
            cosines[4] = max(cosines[4], cosine)
            if back < 2:
                cosines[1 + back] = cosine


@compiled
def _rank(parts: Parts, log_probabilities: np.ndarray, features: np.ndarray) -> np.ndarray:
    """`Ranker.forward` for one prefix. It overwrites the features."""
    for column in range(len(features)):
        for place in range(FEATURES):
            features[column, place] -= parts.mean[place]
            features[column, place] /= parts.spread[place]
    hidden = linear(linear(features, *parts.hidden[0], 0.0), *parts.hidden[1], 0.0)
    scores, total = np.empty(len(hidden)), 0.0
    for column in range(len(hidden)):
        scores[column] = log_probabilities[column] + dot(hidden[column], parts.correction)
        total += np.exp(scores[column])
    for column in range(len(hidden)):
        scores[column] -= np.log(total)
    return scores
