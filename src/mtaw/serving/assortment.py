"""The items that a recommender can name, by id and by index, and the filters over them."""

import json
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtaw.data.catalogue import Catalogue
from mtaw.data.products import Products
from mtaw.data.where import attribute_named, matches
from mtaw.errors import UserError
from mtaw.inference.filters import Filter

REMEMBERED_FILTERS = 16


class Assortment:
    """The model's items, the table's other products, those that have left it, and observed ones."""

    def __init__(self, products: Products, departed: Collection[str], scored: int) -> None:
        self.products, self.departed, self._scored = products, departed, scored
        self.ids = [*products.ids, *departed]
        self.indices = dict(zip(self.ids, range(len(self.ids)), strict=True))
        # An item that no table has named is newer than the table, so it may be listed.
        available = np.r_[products.available(), np.zeros(len(departed), dtype=bool), True]
        self._available = Filter(available, scored)
        self._where = lru_cache(REMEMBERED_FILTERS)(partial(_matching, products, scored))
        self._groups = lru_cache(REMEMBERED_FILTERS)(partial(_grouped_by, products))

    @property
    def catalogue(self) -> Catalogue:
        return self.products.catalogue

    def add(self, items: Iterable[str]) -> list[int]:
        """Their indices. A new item gets the next."""
        return [self.indices[i] if i in self.indices else self._append(i) for i in items]

    def filter(
        self,
        allow: list[str] | None,
        block: list[str] | None,
        where: Mapping[str, Any] | None,
        strangers: dict[str, int],  # the indices of a request's own further items
    ) -> Filter:
        allowed = self._available
        if where is not None and where != {}:
            try:
                key = json.dumps(where, sort_keys=True, default=_as_plain)
            except (TypeError, ValueError, RecursionError):
                raise UserError(
                    f"where must be a dict of plain values, not {where!r:.80}."
                ) from None
            allowed = self._where(key)
        if allow is None and not block:
            return allowed
        mask = np.pad(allowed.mask, (0, self._size(strangers) - len(allowed.mask)), "edge")
        if allow is not None:
            mask &= self.only(allow, strangers).mask
        mask[self.known(block or [], strangers)] = False
        return Filter(mask, self._scored)

    def only(self, items: list[str], strangers: dict[str, int]) -> Filter:
        """Whether or not they are available."""
        mask = np.zeros(self._size(strangers), dtype=bool)
        mask[self.known(items, strangers)] = True
        return Filter(mask, self._scored)

    def known(self, items: list[str], strangers: dict[str, int]) -> list[int]:
        found = (self.indices.get(item, strangers.get(item)) for item in items)
        return [index for index in found if index is not None]

    def groups(self, attribute: str) -> np.ndarray:
        """A number for each product's value of it, or -1 where it has none; and a last -1."""
        return self._groups(attribute_named(self.catalogue, attribute, "at_most"))

    def value(self, column: str, item: str) -> Any:
        index = self.indices.get(item, len(self.products))
        if index >= len(self.products) or (row := self.products.rows[index]) < 0:
            return None
        return self.catalogue.table[column][row].as_py()

    def search(self, text: str, count: int, clicks: np.ndarray) -> list[str]:
        """The most clicked items whose id and title hold each of the words. An exact id leads."""
        found = np.arange(len(self.products))
        for word in text.lower().split()[:10]:
            texts = self._texts if len(found) == len(self._texts) else self._texts.take(found)
            found = found[np.asarray(pc.match_substring(texts, word))]
        weights = np.append(clicks, 0).take(found, mode="clip")
        best = [self.ids[index] for index in found[np.argsort(-weights, kind="stable")[:count]]]
        exact = [item for item in (text, text.strip()) if item in self.indices]
        return list(dict.fromkeys([*exact, *best]))[:count]

    @cached_property
    def _texts(self) -> pa.Array:
        texts = pa.array(self.products.ids, pa.string())
        if column := self.catalogue.title_column:
            rows = pa.array(self.products.rows, mask=self.products.rows < 0)
            titles = self.catalogue.table[column].take(rows).combine_chunks().cast(pa.string())
            texts = pc.binary_join_element_wise(texts, titles.fill_null(""), " ")
        return pc.utf8_lower(texts)

    def _size(self, strangers: dict[str, int]) -> int:
        return len(self.ids) + len(strangers) + 1

    def _append(self, item: str) -> int:
        self.indices[item] = len(self.ids)
        self.ids.append(item)
        return self.indices[item]


def _matching(products: Products, scored: int, where: str) -> Filter:
    rows = matches(products.catalogue, json.loads(where))
    mask = products.by_item(rows, missing=False) & products.available()
    return Filter(np.append(mask, False), scored)


def _grouped_by(products: Products, column: str) -> np.ndarray:
    values = products.catalogue.table[column].combine_chunks()
    if pa.types.is_list(values.type):
        values = pc.binary_join(values, "/")
    codes = values.dictionary_encode().indices.fill_null(-1).to_numpy()
    return np.append(products.by_item(codes, missing=-1), -1)


def _as_plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else list(value)
