"""Cross-entropy: -log p, where p is the softmax's probability of the target."""

import torch.nn.functional as F
from torch import Tensor

from mtaw.training.objectives import Objective
from mtaw.training.softmax import Predictions


class CrossEntropy(Objective):
    def losses(self, predictions: Predictions) -> Tensor:
        return -F.logsigmoid(predictions.log_odds())
