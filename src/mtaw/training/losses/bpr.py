"""BPR, from Rendle et al., "BPR: Bayesian Personalized Ranking from Implicit Feedback", UAI 2009.

Deviation: each target is paired with all of a step's negatives, and may have to lead by a margin.
"""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

from mtaw.config import limited
from mtaw.training.objectives import Objective
from mtaw.training.softmax import Predictions


@dataclass(frozen=True)
class BPR(Objective):
    margin: float = limited(0, ge=0, le=20)

    def losses(self, predictions: Predictions) -> Tensor:
        return -F.logsigmoid(predictions.leads() - self.margin).mean(dim=1)
