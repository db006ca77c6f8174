"""Approximate retrieval from a large catalogue: FAISS proposes items, whose logits are then exact.

The index is an inverted file of 4-bit product codes. It is built in seconds, where a graph such as
HNSW takes minutes, so a changed product table can have a new one.

Shapes: B prefixes, K items in a list, N items, d dimensions.
"""

from pathlib import Path
from typing import Any, Self

import faiss
import numpy as np

from mtaw.data.schema import NO_ITEM
from mtaw.inference.filters import Filter

ITEMS_PER_CLUSTER, TRAINING_ITEMS_PER_CLUSTER = 1000, 64
SCANNED_ITEMS = 50_000
PROPOSALS_PER_ITEM = 2
ROWS_AT_ONCE, MOMENT_ITEMS = 50_000, 20_000
PRIOR_SCALE = 16  # the log prior is one more dimension, with numbers as small as the others


class NeighbourSearch:
    def __init__(self, table: np.ndarray, log_prior: np.ndarray | None, index: Any) -> None:
        """An item's logit is a session vector times its row of unit length, plus its log prior."""
        self._table, self.index = table, index
        self._log_prior = np.zeros(len(table), np.float32) if log_prior is None else log_prior
        shares = np.exp(self._log_prior.astype(np.float64))
        points = (np.arange(MOMENT_ITEMS) + 0.5) / MOMENT_ITEMS * shares.sum()
        sample = self._vectors(np.searchsorted(shares.cumsum(), points))
        self._log_count, self._mean = np.float32(np.log(shares.sum())), sample.mean(axis=0)
        self._covariance = np.cov(sample.T).astype(np.float32)

    @classmethod
    def build(cls, table: np.ndarray, log_prior: np.ndarray | None) -> Self:
        """The same weights always give the same index."""
        width, clusters = table.shape[1] // 2 + 1, max(1, len(table) // ITEMS_PER_CLUSTER)
        index: Any = faiss.index_factory(
            2 * width, f"IVF{clusters},PQ{width}x4fs", faiss.METRIC_INNER_PRODUCT
        )
        index.cp.min_points_per_centroid = index.pq.cp.min_points_per_centroid = 1
        search, size = (
            cls(table, log_prior, index),
            max(TRAINING_ITEMS_PER_CLUSTER * clusters, 4096),
        )
        index.train(search._indexed(np.linspace(0, len(table) - 1, size).astype(int)))
        for start in range(0, len(table), ROWS_AT_ONCE):
            index.add(search._indexed(np.arange(start, min(start + ROWS_AT_ONCE, len(table)))))
        return search

    @classmethod
    def load(cls, table: np.ndarray, log_prior: np.ndarray | None, path: Path) -> Self:
        return cls(table, log_prior, faiss.deserialize_index(np.fromfile(path, np.uint8)))

    def save(self, path: Path) -> None:
        faiss.serialize_index(self.index).tofile(path)

    def __call__(
        self, sessions: np.ndarray, k: int, allowed: Filter, *, with_prior: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """[B, K] items and their logits, best first. A list has `k` whenever `k` are allowed."""
        count = PROPOSALS_PER_ITEM * k
        if allowed.count <= count:
            items = np.tile(np.flatnonzero(allowed.of_scored), (len(sessions), 1))
        else:
            queries = self._widened(sessions, PRIOR_SCALE * with_prior)
            items = self._proposals(queries, count, allowed, SCANNED_ITEMS / allowed.count)
            if (is_short := items[:, -1] == NO_ITEM).any():  # the allowed items lie elsewhere
                items[is_short] = self._proposals(queries[is_short], count, allowed, share=1)
        rows = self._table.take(items, axis=0)
        lengths = np.sqrt(np.einsum("bkd,bkd->bk", rows, rows)).clip(min=1e-12)
        logits = (rows @ sessions[..., None])[..., 0] / lengths + with_prior * self._log_prior[
            items
        ]
        logits[items == NO_ITEM] = -np.inf
        order = np.arange(len(items))[:, None], np.lexsort([items, -logits])[:, :k]
        return items[order], logits[order]

    def log_total(self, sessions: np.ndarray, best: np.ndarray) -> np.ndarray:
        """[B, 1]: the softmax's log sum, from the best logits and a normal law for the others."""
        variances = np.einsum("bd,bd->b", sessions @ self._covariance, sessions)
        of_others = self._log_count + sessions @ self._mean + variances / 2
        # Heavy tails inflate the variance, but no other item lies above the best ones.
        ceiling = self._log_count + best.min(axis=1, initial=np.inf, where=best > -np.inf)
        totals = np.exp(best).sum(axis=1) + np.exp(np.minimum(of_others, ceiling))
        return np.log(totals)[:, None]

    def _proposals(
        self, queries: np.ndarray, count: int, allowed: Filter, share: float
    ) -> np.ndarray:
        """From this share of the clusters, the nearest."""
        options = faiss.SearchParametersIVF()
        options.nprobe = int(np.ceil(min(share, 1) * self.index.nlist))
        if allowed.count < len(self._table):
            selector = faiss.IDSelectorBitmap(len(allowed.bitmap), faiss.swig_ptr(allowed.bitmap))
            options.sel = selector  # it must outlive the search
        return self.index.search(queries, count, params=options)[1]

    def _vectors(self, items: np.ndarray) -> np.ndarray:
        faiss.normalize_L2(vectors := self._table.take(items, axis=0))
        return vectors

    def _indexed(self, items: np.ndarray) -> np.ndarray:
        return self._widened(self._vectors(items), self._log_prior[items] / PRIOR_SCALE)

    def _widened(self, vectors: np.ndarray, last: np.ndarray | int) -> np.ndarray:
        widened = np.zeros((len(vectors), self.index.d), np.float32)
        widened[:, : vectors.shape[1]], widened[:, -1] = vectors, last
        return widened
