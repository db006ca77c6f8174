"""Give a network its ranker, and refit that on newer sessions, with no leak.

The ranker learns only from sessions that the network and the event index have not learnt. It is
judged on each half of those after learning on the other, and kept only if it helps.
"""

import copy
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from mtaw.data.examples import Examples
from mtaw.evaluation.metrics import CUTOFFS, rank_scores, target_ranks
from mtaw.inference.placing import COLD_SHARE
from mtaw.inference.stages import Rerank, as_tensors, scorer_of, with_products
from mtaw.models.base import Model
from mtaw.reranking.lookups import learnt_events
from mtaw.reranking.ranker import Ranker, RankerExamples, fit_ranker, refit_ranker
from mtaw.reranking.two_stage import TwoStage
from mtaw.training.history import SELECTION_METRIC

LEAST_EXAMPLES = 100  # in each half
MAX_LIVE_EXAMPLES = MAX_REFIT_EXAMPLES = 25_000
JUDGED_AT_ONCE, JUDGED_EPOCHS = 512, 4


class Verdict(NamedTuple):
    model: Model
    validation: dict[str, float]
    note: str  # on its ranker


class Described(NamedTuple):
    """The first rows are with the index as it was learnt. Any others are with the live events."""

    examples: RankerExamples
    numbers: np.ndarray  # each row's example
    frozen_rows: int
    is_judged: np.ndarray  # by example: it is as the delivered model would meet it
    network_ranks: np.ndarray  # by example: of its target in the first stage's list


def add_ranker(
    network: Model, of_network: dict[str, float], train: Examples, validation: Examples, seed: int
) -> Verdict:
    """`network` has learnt from `train` alone, and has these metrics on `validation`."""
    model, name = TwoStage.suited_to(network, validation), network.config.name
    model.fit(train)
    # A shop's model needs its event index even so, for unknown items and for live events.
    unranked = model if validation.are_moves else network
    described = describe_candidates(model, validation, seed)
    halves = _halves(described, validation)
    if (
        smaller := min(int((half < described.frozen_rows).sum()) for half in halves)
    ) < LEAST_EXAMPLES:
        note = (
            f"The ranker of {name} was left out: the log is too small. Each half of the validation "
            f"sessions needs {LEAST_EXAMPLES} examples whose target is a candidate, and one has "
            f"{smaller}."
        )
        return Verdict(unranked, of_network, note)
    gains = _cross_validated_gains(described, halves, seed)
    of_ranker = {key: of_network[key] + gains[key] for key in gains if key in of_network}
    before, after = of_network[SELECTION_METRIC], of_ranker[SELECTION_METRIC]
    change = f"validation {SELECTION_METRIC} from {before:.2f} to {after:.2f}."
    if after <= before:
        return Verdict(unranked, of_network, f"The ranker of {name} was left out: it took {change}")
    model.ranker = fitted_ranker(described, seed)
    return Verdict(model, of_ranker, f"The ranker of {name} is used: it raised {change}")


def with_ranker(network: Model, train: Examples, validation: Examples) -> TwoStage:
    """Whether or not it helps."""
    (model := TwoStage.suited_to(network, validation)).fit(train)
    model.ranker = fitted_ranker(describe_candidates(model, validation))
    return model


def with_refitted_ranker(model: Model, newer: Examples, seed: int, may_add_one: bool) -> Model:
    """Too few examples change nothing. A ranker that was left out may be tried again."""
    assert isinstance(model, TwoStage)
    if not model.layout["sources"].get("trending") or not (
        model.ranker.example_count or may_add_one
    ):
        return model
    is_later = newer.column("time")[newer.ends] > int(model.past_times.max())
    newer = newer.take(np.flatnonzero(is_later)[-MAX_REFIT_EXAMPLES:])
    if len(newer) < LEAST_EXAMPLES:
        return model
    described, model = describe_candidates(model, newer, seed), copy.deepcopy(model)
    halves = _halves(described, newer)
    if min(map(len, halves)) < LEAST_EXAMPLES // 2:
        return model
    if model.ranker.example_count:
        model.ranker = refit_ranker(model.ranker, described.examples, seed)
    elif (
        described.frozen_rows >= 2 * LEAST_EXAMPLES
        and _cross_validated_gains(described, halves, seed)[SELECTION_METRIC] > 0
    ):
        model.ranker = fitted_ranker(described, seed)
    return model


@torch.no_grad()
def describe_candidates(model: TwoStage, examples: Examples, seed: int = 0) -> Described:
    """The ranker's inputs for the examples whose target is a candidate."""
    model, is_hidden = _with_cold_items(model, examples, seed)
    model, device = cast(TwoStage, with_products(model, examples.products)), model.device
    scorer, stage = scorer_of(model, examples.products), Rerank(model)
    passes = [np.arange(len(examples))]
    if examples.live_events is not None:
        passes.append(np.sort(np.random.default_rng(0).permutation(passes[0])[:MAX_LIVE_EXAMPLES]))
    size = sum(map(len, passes)), model.layout["candidates"]
    # On a CPU, the rows that stay unused take no memory.
    log_probabilities = torch.empty(size, device=device)
    features = torch.empty(*size, len(model.ranker.mean), dtype=torch.float16, device=device)
    numbers, columns = np.zeros((2, size[0]), dtype=np.int64)
    count, targets, network_ranks = 0, examples.targets, np.full(len(examples), np.inf)
    is_judged = np.zeros(len(examples), dtype=bool)
    for chosen in passes:
        is_frozen = chosen is passes[0]
        if examples.live_events is not None and not is_frozen:
            scorer.replay(examples.live_events)
        for rows, query in scorer.queries(examples.take(chosen)):
            retrieved, _, inputs = scorer.retrieve(query)
            rows = chosen[rows]
            hits, at = np.nonzero(inputs["shortlist"] == targets[rows, None])
            prefixes, named = stage.parse(as_tensors(inputs | {"k": 0}, stage.inputs, device))
            del named["k"]
            found, places = torch.as_tensor(hits, device=device), slice(count, count + len(hits))
            log_probabilities[places], features[places] = (
                values[found] for values in model.describe(prefixes, **named)
            )
            numbers[places], columns[places], count = rows[hits], at, places.stop
            if is_frozen:
                frozen_rows, is_judged[rows] = count, True
                network_ranks[rows] = target_ranks(retrieved, targets[rows])
    is_judged &= ~is_hidden.take(targets, mode="clip")
    of_targets = torch.as_tensor(columns[:count], device=device)
    described = RankerExamples(log_probabilities[:count], features[:count], of_targets)
    return Described(described, numbers[:count], frozen_rows, is_judged, network_ranks)


def _with_cold_items(model: TwoStage, examples: Examples, seed: int) -> tuple[TwoStage, np.ndarray]:
    """The model without the clicks on some items, and which those are.

    A ranker that met no click on a cold product would learn never to list one. So where the
    examples have too few, some items play the part.
    """
    bag, is_hidden = model.network.items.attributes, np.zeros(model.item_count + 1, dtype=bool)
    if bag is None or not examples.products or examples.products.catalogue.from_log:
        return model, is_hidden
    is_clicked = np.append(bag.is_clicked.cpu().numpy(), False)
    missing = COLD_SHARE - np.mean(~is_clicked.take(examples.targets, mode="clip"))
    is_hidden = is_clicked & (np.random.default_rng(seed).random(len(is_hidden)) < missing)
    if not is_hidden.any():
        return model, is_hidden
    model, bag = copy.deepcopy((model, bag))
    bag.is_clicked &= ~torch.as_tensor(is_hidden[:-1], device=model.device)
    past = learnt_events({name: b.cpu().numpy() for name, b in model.named_buffers(recurse=False)})
    model.remember(past.take(~is_hidden[past.items]))
    return model, is_hidden


def _halves(described: Described, examples: Examples) -> list[Tensor]:
    is_odd, device = examples.sessions[described.numbers] % 2, described.examples.targets.device
    return [torch.as_tensor(np.flatnonzero(is_odd == n), device=device) for n in (0, 1)]


def fitted_ranker(described: Described, seed: int = 0) -> Ranker:
    rows = torch.arange(len(described.numbers), device=described.examples.targets.device)
    ranker = fit_ranker(described.examples, rows, seed)
    ranker.lowest, ranker.highest = described.examples.bounds()
    return ranker


def _cross_validated_gains(
    described: Described, halves: list[Tensor], seed: int
) -> dict[str, float]:
    """What the ranker adds to each of the network's metrics, with the index frozen."""
    ranks = np.full(len(described.is_judged), np.inf)
    for judged, learnt in (halves, halves[::-1]):
        ranker = fit_ranker(described.examples, learnt, seed, JUDGED_EPOCHS)
        with torch.no_grad():
            for rows in judged[judged < described.frozen_rows].split(JUDGED_AT_ONCE):
                scores = described.examples.scores(ranker, rows)
                order = scores.argsort(descending=True, stable=True)[:, : max(CUTOFFS)]
                targets = described.examples.targets[rows].cpu().numpy()
                ranks[described.numbers[rows.cpu().numpy()]] = target_ranks(
                    order.cpu().numpy(), targets
                )
    after, before = (rank_scores(r[described.is_judged]) for r in (ranks, described.network_ranks))
    return {key: 100 * float((after[key] - before[key]).sum()) / len(ranks) for key in after}
