"""The sampled softmax, and the updates that touch only the rows used."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from mtaw.data.examples import Examples
from mtaw.models.registry import build_model
from mtaw.training.config import LossConfig, TrainingConfig
from mtaw.training.negatives import Negatives, SampledNegatives, inclusion_probabilities
from mtaw.training.optimizer import SQUARE_DECAY, RowOptimizer
from mtaw.training.softmax import Predictions
from tests.helpers import (
    random_sessions,
    recipe_for,
    trainer_for,
)

CLICKS = 3000 // np.random.default_rng(0).permutation(np.arange(1, 301)) ** 2
CHANCES = (torch.arange(2000, dtype=torch.float64) + 0.5) / 2000


def test_auto_samples_where_that_is_faster():
    assert [LossConfig().is_sampled(items) for items in (4096, 4097)] == [False, True]
    assert not LossConfig(softmax="exact").is_sampled(10**7)


@pytest.mark.parametrize("samples", [2, 40, 299, 300])
def test_draws_are_distinct_and_as_frequent_as_the_correction_assumes(samples):
    sampler = SampledNegatives(CLICKS, samples)
    draws = torch.stack([sampler(torch.tensor([0]), chance).items for chance in CHANCES])
    assert (draws.diff() > 0).all()
    frequencies = draws.flatten().bincount(minlength=300) / len(draws)
    np.testing.assert_allclose(frequencies, inclusion_probabilities(CLICKS, samples), atol=1e-3)


@torch.no_grad()
def test_the_odds_against_a_target_are_unbiased():
    torch.manual_seed(0)
    model = build_model({"name": "mtaw", "dimension": 8}, 300).eval()
    sessions, targets = torch.randn(5, 8), torch.tensor([CLICKS.argmax(), 0, 7, 150, 299])

    def log_odds(negatives, chance):
        draw = negatives(targets, chance)
        return Predictions(model, [], sessions, targets, draw, torch.empty(1500)).log_odds()

    exact, sampler = log_odds(Negatives(300), None), SampledNegatives(CLICKS, 40)
    sampled = torch.stack([log_odds(sampler, chance) for chance in CHANCES])
    torch.testing.assert_close((-sampled).exp().mean(0), (-exact).exp(), rtol=5e-3, atol=0)


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_row_updates_equal_dense_adam_without_momentum_and_a_dense_average(as_on_a_gpu):
    torch.manual_seed(0)
    table = torch.randn(30, 19, requires_grad=True)
    dense, average, dense_average = (table.detach().clone() for _ in range(3))
    config = TrainingConfig(learning_rate=0.1)
    updates = RowOptimizer(table, average, config)
    updates.has_fixed_shapes = as_on_a_gpu
    adam = torch.optim.Adam([dense], config.learning_rate, (0.0, SQUARE_DECAY), config.adam_epsilon)
    for step in range(60):
        rows = torch.randint(29, (1, 6))  # some twice, and the last never
        table.grad = torch.sparse_coo_tensor(
            rows, torch.randn(6, 19), table.shape, check_invariants=True
        )
        dense.grad = table.grad.to_dense()
        with torch.no_grad():
            updates.step()
        adam.step()
        if step % 4 == 3:
            updates.log_decay += np.log(0.8)
            dense_average.lerp_(dense, 0.2)
    updates.catch_up()
    torch.testing.assert_close(table.detach(), dense, atol=1e-4, rtol=0)
    torch.testing.assert_close(average, dense_average, atol=1e-4, rtol=0)


def test_a_row_makes_up_for_the_weight_decay_that_it_missed():
    table = torch.ones(2, 3)
    # With this epsilon, a step is minus the gradient.
    config = TrainingConfig(learning_rate=1e6, adam_epsilon=1e6, weight_decay=0.01)
    updates = RowOptimizer(table, table.clone(), config)
    for rows in ([0], [0], [0], [1, 0, 1]):
        zeros = torch.zeros(len(rows), 3)
        table.grad = torch.sparse_coo_tensor([rows], zeros, (2, 3), check_invariants=True)
        updates.step()
    assert table[:, 0].tolist() == pytest.approx([0.99**4, 1 - 4 * 0.01])


class LargestArray(TorchDispatchMode):
    """The most values that any operation made."""

    size = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        is_new = not (operation._schema.is_mutable or operation.is_view)
        if is_new and isinstance(result, torch.Tensor) and not result.is_sparse:
            self.size = max(self.size, result.numel())
        return result


def test_a_step_makes_nothing_as_large_as_the_catalogue_and_changes_only_its_rows():
    items, examples = 200_000, Examples.from_sessions(random_sessions(0, 9, 200_000))
    trainer = trainer_for(recipe_for(loss={"samples": 64}, dimension=4), examples, items)
    model = trainer.model
    before = model.items.ids.weight.detach().clone()
    step = next(trainer.steps(1))
    with LargestArray() as largest:
        trainer.take_gradients(*step)
        trainer.optimizer.step()
        trainer.optimizer.update_ema(8, 100)
    assert 0 < largest.size < items / 10
    assert 64 <= (model.items.ids.weight != before).any(dim=1).sum() <= 64 + len(examples.clicks)
