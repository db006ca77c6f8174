"""Give a network its ranker, with no leak.

The ranker learns on the validation sessions, from a network and an index that never saw them. It
is judged on each half of those sessions after learning on the other, and kept only if it helps.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.evaluation.metrics import CUTOFFS, rank_scores, target_ranks
from mtaw.inference.stages import Rerank, as_tensors, scorer_of
from mtaw.models.base import Model
from mtaw.reranking.ranker import RankerExamples, fit_ranker
from mtaw.reranking.two_stage import TwoStage
from mtaw.training.history import SELECTION_METRIC

LEAST_EXAMPLES = 100  # in each half
JUDGED_AT_ONCE = 512


class Verdict(NamedTuple):
    model: Model
    validation: dict[str, float]
    note: str  # on its ranker


def add_ranker(
    network: Model, of_network: dict[str, float], train: Examples, validation: Examples, seed: int
) -> Verdict:
    """`network` has learnt from `train` alone, and has these metrics on `validation`."""
    model, name = TwoStage(network), network.config.name
    model.fit(train)
    examples, numbers = describe_candidates(model, validation)
    is_odd = validation.sessions[numbers] % 2
    halves = [torch.as_tensor(np.flatnonzero(is_odd == n), device=model.device) for n in (0, 1)]
    if (smaller := min(map(len, halves))) < LEAST_EXAMPLES:
        note = (
            f"The ranker of {name} was left out: the log is too small. Each half of the validation "
            f"sessions needs {LEAST_EXAMPLES} examples whose target is a candidate, and one has "
            f"{smaller}."
        )
        return Verdict(network, of_network, note)
    # A prefix with no known item gets the fallback list. Other targets that are no candidate miss.
    unknown = validation.take(validation.known(model.item_count).lengths == 0)
    fallback = scorer_of(network).lists(unknown, max(CUTOFFS)).items
    ranks = [_cross_validated(examples, halves, seed), target_ranks(fallback, unknown.targets)]
    gains = rank_scores(np.concatenate(ranks))
    of_ranker = {key: 100 * float(values.sum()) / len(validation) for key, values in gains.items()}
    before, after = of_network[SELECTION_METRIC], of_ranker[SELECTION_METRIC]
    change = f"validation {SELECTION_METRIC} from {before:.2f} to {after:.2f}."
    if after <= before:
        return Verdict(network, of_network, f"The ranker of {name} was left out: it took {change}")
    model.ranker = fit_ranker(examples, torch.cat(halves), seed)
    return Verdict(model, of_ranker, f"The ranker of {name} is used: it raised {change}")


@torch.no_grad()
def describe_candidates(model: TwoStage, examples: Examples) -> tuple[RankerExamples, np.ndarray]:
    """The examples whose target is a candidate, and their numbers among those given."""
    scorer, stage, device = scorer_of(model), Rerank(model), model.device
    size = len(examples), model.candidate_count or 0
    # On a CPU, the rows that stay unused take no memory.
    log_probabilities = torch.empty(size, device=device)
    features = torch.empty(*size, len(model.ranker.mean), dtype=torch.float16, device=device)
    targets, hits = examples.targets, np.zeros((2, 0), dtype=np.int64)  # numbers and columns
    for numbers, query in scorer.queries(examples):
        inputs = scorer.retrieve(query)[2]
        rows, columns = np.nonzero(inputs["candidates"] == targets[numbers, None])
        prefixes, named = stage.parse(as_tensors(inputs, stage.inputs, device))
        del named["k"]
        found, places = (
            torch.as_tensor(rows, device=device),
            slice(len(hits[0]), len(hits[0]) + len(rows)),
        )
        log_probabilities[places], features[places] = (
            values[found] for values in model.describe(prefixes, **named)
        )
        hits = np.hstack([hits, [numbers[rows], columns]])
    count, columns_of_targets = len(hits[0]), torch.as_tensor(hits[1], device=device)
    return RankerExamples(log_probabilities[:count], features[:count], columns_of_targets), hits[0]


def _cross_validated(examples: RankerExamples, halves: list[Tensor], seed: int) -> np.ndarray:
    """The targets' ranks."""
    lists = []
    for judged, learnt in (halves, halves[::-1]):
        ranker = fit_ranker(examples, learnt, seed)
        with torch.no_grad():
            for rows in judged.split(JUDGED_AT_ONCE):
                order = examples.scores(ranker, rows).argsort(descending=True, stable=True)
                lists.append(order[:, : max(CUTOFFS)])
    targets = examples.targets[torch.cat(halves)]
    return target_ranks(torch.cat(lists).cpu().numpy(), targets.cpu().numpy())
