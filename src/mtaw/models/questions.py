"""From batches of prefixes to the compiled code of `mtaw_plus`, and back."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from mtaw.models.base import BATCH_SIZE, Scorer
from mtaw.models.forecast import Question
from mtaw.models.prefixes import Prefixes, side_by_side
from mtaw.models.top import EVERY_ITEM, NO_ITEM, Filter, Ranked

ROWS_PER_TASK = 64

Arrays = tuple[np.ndarray, ...]


def as_question(groups: Sequence[Prefixes], only: Filter = EVERY_ITEM) -> Question:
    clicks = side_by_side([group.items for group in groups], NO_ITEM).numpy()
    return Question(
        clicks,
        np.concatenate([group.lengths.numpy() for group in groups]),
        np.zeros(0, dtype=bool) if only.allowed is None else only.allowed.numpy(),
        np.zeros((len(clicks), 0), dtype=np.int64) if only.seen is None else only.seen.numpy(),
    )


def in_threads(answer: Callable[[Question], Arrays], question: Question) -> Arrays:
    """`answer` gives arrays with a row for each prefix."""
    clicks, lengths, allowed, seen = question
    if len(clicks) <= ROWS_PER_TASK:
        return answer(question)
    rows = [slice(start, start + ROWS_PER_TASK) for start in range(0, len(clicks), ROWS_PER_TASK)]
    tasks = [Question(clicks[part], lengths[part], allowed, seen[part]) for part in rows]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return tuple(map(np.concatenate, zip(*pool.map(answer, tasks), strict=True)))


def compiled_scorer(lists: Callable[[Question, int], Arrays]) -> Scorer:
    """`lists` gives the best items and their scores."""

    def best(groups: Sequence[Prefixes], k: int, only: Filter) -> Ranked:
        arrays = in_threads(lambda question: lists(question, k), as_question(groups, only))
        return Ranked(*map(torch.from_numpy, arrays))

    return Scorer(BATCH_SIZE, torch.device("cpu"), best)
