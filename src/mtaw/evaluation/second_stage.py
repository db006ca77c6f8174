"""Give `mtaw_plus` its ranker, with no leak.

The ranker learns on the validation sessions, from a network and counts that never saw them. It is
judged on each half of those sessions after learning on the other, and kept only if it helps there.
Its examples and weights pass between the steps as named tensors, which are none if it is left out.
"""

import logging
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.evaluation.metrics import CUTOFFS, rank_scores, target_ranks
from mtaw.evaluation.protocol import MAX_VALIDATED
from mtaw.evaluation.ranking import queries, top_items
from mtaw.models.base import BATCH_SIZE, Model
from mtaw.models.candidates import candidates
from mtaw.models.questions import as_question, in_threads
from mtaw.models.reranked import Reranked
from mtaw.models.top import Filter
from mtaw.training.history import SELECTION_METRIC
from mtaw.training.ranker_fitting import RankerExamples, fit_ranker, scores_of
from mtaw.training.storage import Tensors

logger = logging.getLogger(__name__)

LEAST_EXAMPLES = 100  # in each half


@torch.no_grad()
def describe_candidates(network: Model, train: Examples, validation: Examples) -> Tensors:
    """`network` has learnt from `train` alone."""
    model, examples = Reranked(network), validation.thinned(MAX_VALIDATED)
    model.fit(train)
    compiled, parts = model.compiled_parts(), []
    targets, sessions = map(torch.from_numpy, (examples.targets, examples.sessions))
    for numbers, groups, seen in queries(model, model.scorer(), examples):
        question = as_question(groups, Filter(seen=seen))
        found = in_threads(lambda rows: candidates(compiled, rows, 0), question)
        items, log_probabilities, features = map(torch.from_numpy, found[:3])
        rows, columns = (items == targets[numbers, None]).nonzero(as_tuple=True)
        described = log_probabilities[rows], features[rows].half()
        parts.append((*described, columns, sessions[numbers][rows]))
    if not parts:
        return {}
    hits = RankerExamples(*map(torch.cat, zip(*parts, strict=True)))
    # A prefix with no known item gets the fallback list, with or without a ranker.
    others = examples.take(examples.known(model.item_count).lengths == 0)
    ranks = target_ranks(top_items(model, others, max(CUTOFFS)), others.targets)
    counts = {"validated": torch.tensor(len(examples)), "fallback_ranks": torch.from_numpy(ranks)}
    return hits._asdict() | counts


def choose_ranker(
    described: Tensors, of_network: dict[str, float], seed: int
) -> tuple[Tensors, dict[str, Any]]:
    """Its weights, and a verdict: the model's `validation` metrics, and a `note` that says why."""
    examples = RankerExamples(*(described[name] for name in RankerExamples._fields))
    halves = [(examples.sessions % 2 == half).nonzero()[:, 0] for half in (0, 1)]
    if min(map(len, halves)) < LEAST_EXAMPLES:
        reason = (
            f"the log is too small. Each half of the validation sessions needs {LEAST_EXAMPLES} "
            f"examples whose target is a candidate, and one has {min(map(len, halves))}"
        )
        return {}, _verdict(of_network, f"goes without its ranker: {reason}")
    of_ranker = _cross_validated(examples, halves, described, seed)
    before, after = of_network[SELECTION_METRIC], of_ranker[SELECTION_METRIC]
    effect = f"takes validation {SELECTION_METRIC} from {before:.2f} to {after:.2f}"
    if after <= before:
        return {}, _verdict(of_network, f"goes without its ranker, which {effect}")
    weights = fit_ranker(examples, torch.cat(halves), seed).state_dict()
    return dict(weights), _verdict(of_ranker, f"uses its ranker, which {effect}")


def with_ranker(network: Model, weights: Tensors, examples: Examples) -> Model:
    """The final model. `network` has learnt from `examples`."""
    model = Reranked(network)
    model.fit(examples)
    model.ranker.load_state_dict(weights)
    return model


def _cross_validated(
    examples: RankerExamples, halves: list[Tensor], described: Tensors, seed: int
) -> dict[str, float]:
    lists = []
    for judged, learnt in (halves, halves[::-1]):
        ranker = fit_ranker(examples, learnt, seed)
        with torch.no_grad():
            for rows in judged.split(BATCH_SIZE):
                order = scores_of(ranker, examples, rows).argsort(descending=True, stable=True)
                lists.append(order[:, : max(CUTOFFS)])
    ranks = target_ranks(torch.cat(lists).numpy(), examples.targets[torch.cat(halves)].numpy())
    gains = rank_scores(np.concatenate([ranks, described["fallback_ranks"].numpy()]))
    validated = int(described["validated"])
    # The examples whose target is no candidate are misses.
    return {name: 100 * float(values.sum()) / validated for name, values in gains.items()}


def _verdict(validation: dict[str, float], what: str) -> dict[str, Any]:
    note = f"mtaw_plus {what}."
    logger.info("%s", note)
    return {"validation": validation, "note": note}
