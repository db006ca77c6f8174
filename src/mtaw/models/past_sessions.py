"""The training sessions, indexed by item, for the second stage of `mtaw_plus`.

Shapes: N items, S sessions, C clicks in all of them.
"""

import numpy as np
import torch
from torch import Tensor, nn

from mtaw.data.examples import Examples
from mtaw.models.evidence import Past
from mtaw.models.layers.sparse import take_the_saved_sizes

TREND_SPANS = (0.01, 0.05, 0.25)  # shares of the log over which a click fades to 1/e
TRAITS = len(TREND_SPANS) + 2


class PastSessions(nn.Module):
    """Its buffers are those of `Past`, and each item's traits."""

    traits: Tensor  # [N, TRAITS]

    def __init__(self) -> None:
        super().__init__()
        for name in (*Past._fields, "traits"):
            dtype = torch.float32 if name in ("rarity", "traits") else torch.int64
            self.register_buffer(name, torch.zeros(0, dtype=dtype))
        self.register_load_state_dict_pre_hook(take_the_saved_sizes)

    def fit(self, examples: Examples, item_count: int) -> None:
        sessions, items = examples.session_clicks()
        session_count, places = sessions[-1] + 1, np.argsort(items, kind="stable")

        def by_item(weights: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(items, weights, minlength=item_count)

        is_return, is_reload = np.zeros((2, len(items)), dtype=bool)
        is_return[places[1:]] = (np.diff(items[places]) == 0) & (np.diff(sessions[places]) == 0)
        is_reload[1:] = (np.diff(items) == 0) & (np.diff(sessions) == 0)
        past = Past(
            items=items,
            sessions=sessions,
            session_starts=np.searchsorted(sessions, np.arange(session_count + 1)),
            places=places,
            item_starts=np.r_[0, by_item().cumsum()],
            rarity=np.log1p(session_count / (by_item(~is_return) + 5)) / 8,
        )
        ages = 1 - sessions / session_count
        traits = [
            *(np.log(0.1 + by_item(np.exp(-ages / span))) for span in TREND_SPANS),
            (by_item(is_return) + 1) / (by_item() + 3),
            (by_item(is_reload) + 0.3) / (by_item() + 3),
        ]
        for name, values in (past._asdict() | {"traits": np.stack(traits, axis=1)}).items():
            setattr(self, name, torch.as_tensor(values, dtype=self.get_buffer(name).dtype))

    def arrays(self) -> Past:
        return Past(*(self.get_buffer(name).numpy() for name in Past._fields))
