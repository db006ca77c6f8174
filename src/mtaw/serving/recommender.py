"""Recommendations in a shop's own item ids, by the scoring code that evaluation measured."""

import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from numbers import Integral
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from mtaw.artifacts.folder import ModelFolder
from mtaw.artifacts.manifest import FILES, GRAPHS, MANIFEST, read_manifest
from mtaw.data.examples import Examples
from mtaw.data.schema import NO_ITEM
from mtaw.errors import UserError
from mtaw.files import atomic_write, require_replaceable
from mtaw.serving.config import MAX_K, MAX_SESSION_CLICKS

ItemIds = Iterable[str | int]


class Recommendations(list[tuple[str, float]]):
    """One session's (item, score) pairs, best first."""

    unknown_items: list[str]  # those of the session that the model does not know, and skipped
    is_fallback = False  # no item was known, so these are the popular ones


class Recommender:
    """Several threads may share one."""

    metrics: dict[str, Any] | None = None  # of its test, if `mtaw.train` has just made it

    def __init__(self, folder: ModelFolder) -> None:
        self.folder = folder
        self.manifest, self.item_ids = folder.manifest, folder.item_ids
        self._indices = {item: index for index, item in enumerate(self.item_ids)}
        self._by_popularity = np.argsort(-folder.item_clicks, kind="stable")
        self._scorer, self._excludes_current = folder.load_scorer(), folder.excludes_current_item
        self.recommend([self.item_ids[:1]])  # so that no caller waits for code to be compiled

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        return cls(ModelFolder.open(Path(folder).expanduser().resolve()))

    @classmethod
    def in_scratch_folder(cls, write: Callable[[Path], None]) -> Self:
        """From the model folder that `write` makes, which is deleted along with the result."""
        scratch = TemporaryDirectory(prefix="mtaw-")
        write(path := Path(scratch.name, "recommender"))
        weakref.finalize(recommender := cls.load(path), scratch.cleanup)
        return recommender

    def save(self, folder: str | PathLike[str]) -> None:
        """Write its model folder. That may replace another, but no folder of other files."""
        require_replaceable(path := Path(folder).expanduser().absolute(), (MANIFEST, *FILES))
        if path.is_file():
            raise UserError(f"{path} is a file, and a model is saved as a folder. Name a new one.")
        name = self.manifest.get("model", "")
        if name.startswith("__main__:") and GRAPHS["retrieve"] not in self.manifest["checksums"]:
            warnings.warn(
                f"Only a program that defines {name} can load this folder. "
                "Move the class into a module.",
                stacklevel=2,
            )
        with atomic_write(path) as scratch:
            _write_files(self._files(), scratch)

    def evaluate(
        self,
        events: Any,
        k: int = 20,
        params: Mapping[str, Any] | None = None,
        *,
        report: str | PathLike[str] | None = None,
        progress: bool = True,
    ) -> dict[str, Any]:
        """The `metrics.json` of `--pipeline evaluate` on this log. The arguments are `train`'s."""
        from mtaw.workflows import evaluate

        return evaluate(self, events, k, params, report, progress)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.in_scratch_folder, (partial(_write_files, self._files()),)

    def recommend(
        self,
        sessions: Iterable[ItemIds],
        k: int = 20,
        *,
        allow: ItemIds | None = None,
        block: ItemIds | None = None,
        exclude_seen: bool = False,
    ) -> list[Recommendations]:
        """The `k` best next items for each session, whose clicks are given oldest first.

        Only items in `allow`, if it is given, and none in `block`. Ids are text; 7 stands for "7".
        A model of a shop's own log never lists a session's last item, which is being viewed.
        """
        if not isinstance(k, Integral) or isinstance(k, bool) or not 1 <= k <= MAX_K:
            raise UserError(f"k must be a whole number from 1 to {MAX_K:,}, but is {k!r}.")
        if not isinstance(sessions, Iterable):
            raise UserError(f'Give a list of sessions, such as [["a", "b"]], not {sessions!r}.')
        checked = [_as_ids(session, "A session", MAX_SESSION_CLICKS + 1) for session in sessions]
        if any(len(session) > MAX_SESSION_CLICKS for session in checked):
            raise UserError(f"A session may have {MAX_SESSION_CLICKS:,} clicks. Give its latest.")
        return self.rank(checked, int(k), self.allowed_items(allow, block), exclude_seen)

    def allowed_items(self, allow: ItemIds | None, block: ItemIds | None) -> np.ndarray | None:
        """A mask over the catalogue, for `rank`."""
        if allow is None and block is None:
            return None
        mask = np.full(len(self.item_ids), allow is None)
        for name, items in [("allow", allow), ("block", block)]:
            if items is not None:
                mask[self._known(_as_ids(items, name))] = name == "allow"
        return mask

    def rank(
        self, sessions: Sequence[list[str]], k: int, allowed: np.ndarray | None, exclude_seen: bool
    ) -> list[Recommendations]:
        """`recommend`, for arguments that need no checks."""
        unknown = len(self.item_ids)
        indices = [[self._indices.get(item, unknown) for item in session] for session in sessions]
        examples = Examples.from_open_sessions(indices, are_moves=self._excludes_current)
        lists = self._scorer.lists(examples, k, allowed, new_only=exclude_seen)
        results = []
        for session, items, scores, is_fallback in zip(
            sessions, *(part.tolist() for part in lists), strict=True
        ):
            results.append(result := Recommendations(self._pairs(items, scores)))
            result.unknown_items, result.is_fallback = self.unknown(session), is_fallback
        return results

    def unknown(self, items: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(item for item in items if item not in self._indices))

    def attention(self, session: ItemIds) -> list[float] | None:
        """Each click's share of the model's attention. None for a model other than MTAW's kind."""
        ids = _as_ids(session, "A session")
        of_window = self._scorer.attention(self._known(ids))
        if of_window is None:
            return None
        known = [place for place, item in enumerate(ids) if item in self._indices]
        shares = np.zeros(len(ids))
        shares[known[len(known) - len(of_window) :]] = of_window
        return shares.tolist()

    def search(self, text: str, count: int) -> list[str]:
        """The most popular items whose ids hold the text, in any letter case. An exact id leads."""
        lowered = text.lower()
        ids = (self.item_ids[index] for index in self._by_popularity)
        found = islice((item for item in ids if lowered in item.lower()), count)
        return list(dict.fromkeys([*([text] if text in self._indices else []), *found]))[:count]

    def _files(self) -> dict[str, bytes]:
        if read_manifest(self.folder.path)["id"] != self.manifest["id"]:
            raise UserError(f"{self.folder.path} has held another model since this one was loaded.")
        names = MANIFEST, *self.manifest["checksums"]
        return {
            name: (self.folder.path / name).read_bytes()
            for name in names
            if name in (MANIFEST, *FILES)
        }

    def _known(self, items: list[str]) -> list[int]:
        return [self._indices[item] for item in items if item in self._indices]

    def _pairs(self, items: list[int], scores: list[float]) -> list[tuple[str, float]]:
        pairs = zip(items, scores, strict=True)
        return [(self.item_ids[item], score) for item, score in pairs if item != NO_ITEM]


def _write_files(files: dict[str, bytes], folder: Path) -> None:
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)


def _as_ids(items: ItemIds, what: str, most: int | None = None) -> list[str]:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise UserError(
            f'{what} must be a list of item ids, such as ["a", "b"], not {items!r:.80}.'
        )
    ids = list(islice(items, most))
    for item in ids:
        if not isinstance(item, str | Integral) or isinstance(item, bool):
            raise UserError(f"An item id must be text or a whole number, not {item!r:.80}.")
    return list(map(str, ids))
