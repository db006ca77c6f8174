"""All that a training needs in order to go on after its last whole epoch."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch import Tensor

from mtaw.arrays import read_if_sound, write_arrays
from mtaw.training.history import Epoch, History

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    """No random state is kept, because each epoch is seeded by its number."""

    path: Path
    fingerprint: str  # of the code, the data, the settings and the starting weights

    def save(self, state: dict[str, Tensor], history: History) -> None:
        arrays = {name: values.cpu().numpy() for name, values in state.items()}
        write_arrays(self.path, arrays, {"fingerprint": self.fingerprint, **asdict(history)})

    def load(self) -> tuple[dict[str, Tensor], History]:
        """The saved state and its history, both empty unless they are of this very training."""
        if not (saved := read_if_sound(self.path)):
            return {}, History()
        arrays, description = saved
        if description["fingerprint"] != self.fingerprint:
            logger.warning("Starting afresh: %s is of other code, data or settings.", self.path)
            return {}, History()
        logger.info("Resuming after epoch %d", len(description["epochs"]))
        epochs = [Epoch(**epoch) for epoch in description["epochs"]]
        state = {name: torch.from_numpy(values) for name, values in arrays.items()}
        return state, History(epochs, description["best_epoch"])
