"""MTAW written plainly: a padded row for each prefix, batches of 100, float32, stock layers."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtaw.data.examples import Examples
from mtaw.models.mtaw import MTAW

BATCH_SIZE = 100


class PlainMTAW(nn.Module):
    def __init__(self, config: MTAW.Config, item_count: int) -> None:
        super().__init__()
        d = config.dimension
        self.config = config
        self.items = nn.Embedding(item_count, d)
        self.positions = nn.Embedding(config.window, d)
        self.query = nn.Linear(d, d)
        self.feed_forward = nn.Sequential(nn.Linear(d, d), nn.ReLU(), nn.Linear(d, d))
        self.layer_norm = nn.LayerNorm(d)

    def forward(self, items: Tensor, lengths: Tensor) -> Tensor:
        config, steps = self.config, torch.arange(items.shape[1])
        back = lengths[:, None] - 1 - steps
        x = F.dropout(self.items(items) + self.positions(back.clamp(min=0)), config.input_dropout)
        logits = F.relu(self.query(x)) @ x.mT / math.sqrt(config.dimension)
        attended = logits.masked_fill(steps > steps[:, None], -math.inf).softmax(-1) @ x
        changed = F.dropout(self.feed_forward(attended), config.interest_dropout)
        interests = self.layer_norm(changed + (attended + x if config.input_residual else attended))
        last = interests[torch.arange(len(items)), lengths - 1][:, None]
        logits = last @ interests.mT / math.sqrt(config.dimension)
        session = logits.masked_fill(back[:, None] < 0, -math.inf).softmax(-1) @ interests
        table = F.dropout(F.normalize(self.items.weight), config.item_dropout)
        return config.scale * F.normalize(session[:, 0]) @ table.T


def train_plainly(model: PlainMTAW, examples: Examples, order: np.ndarray, gamma: float) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.001)
    targets = torch.from_numpy(examples.targets)
    for start in range(0, len(order), BATCH_SIZE):
        chosen = order[start : start + BATCH_SIZE]
        rows = [torch.from_numpy(examples.prefix(i)[-model.config.window :]) for i in chosen]
        items = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        logits = model(items, torch.tensor([len(row) for row in rows]))
        log_p = -F.cross_entropy(logits, targets[chosen], reduction="none")
        loss = -((2 - 2 * log_p.exp()) ** gamma * log_p).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
