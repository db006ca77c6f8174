"""All that a training needs in order to go on after its last whole epoch."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path

from torch import nn
from torch.optim import Optimizer

from mtaw.training.history import Epoch, History
from mtaw.training.storage import read_tensors, write_tensors

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    """No random state is kept, because each epoch is seeded by its number."""

    path: Path
    fingerprint: str  # of the data, the settings and the starting weights

    def save(self, weights: nn.Module, optimizer: Optimizer, history: History) -> None:
        tensors = {f"weights/{name}": value for name, value in weights.state_dict().items()}
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{parameter}/{name}": value for name, value in state.items()}
        write_tensors(self.path, tensors, {"fingerprint": self.fingerprint, **asdict(history)})

    def restore(self, weights: nn.Module, optimizer: Optimizer) -> History:
        """Load the saved state, if there is one of this very training, and return its history."""
        if not self.path.exists():
            return History()
        tensors, description = read_tensors(self.path)
        if description["fingerprint"] != self.fingerprint:
            logger.warning("Starting afresh: %s is of other data or settings.", self.path)
            return History()
        saved_weights, saved_optimizer = {}, optimizer.state_dict()
        for key, value in tensors.items():
            match key.split("/"):
                case ["weights", name]:
                    saved_weights[name] = value
                case ["optimizer", parameter, name]:
                    saved_optimizer["state"].setdefault(int(parameter), {})[name] = value
        weights.load_state_dict(saved_weights)
        optimizer.load_state_dict(saved_optimizer)
        logger.info("Resuming after epoch %d", len(description["epochs"]))
        return History(
            [Epoch(**epoch) for epoch in description["epochs"]], description["best_epoch"]
        )
