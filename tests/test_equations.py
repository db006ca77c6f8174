"""The trainer against the paper's equations, stated plainly: float64, one prefix at a time."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F

from benchmarks.plain_mtaw import PlainMTAW
from mtaw.data.examples import Examples
from mtaw.models.layers.basic import Dropout
from mtaw.models.registry import build_model
from mtaw.training.batching import fixed_batches
from mtaw.training.objectives import adaptive_weight_loss
from mtaw.training.softmax import TargetLogOdds
from mtaw.training.trainer import Trainer
from tests.helpers import (
    NO_DROPOUT,
    gradients_of,
    pairs,
    prefixes_of,
    random_sessions,
    recipe_for,
)

ITEMS, WINDOW = 50, 6
EXAMPLES = Examples.from_sessions(random_sessions(0, 8, ITEMS, longest=10))


def attention(query, states):
    """Eq. 2."""
    return torch.softmax(states @ query / math.sqrt(len(query)), dim=0) @ states


def probabilities(model, prefix):
    w, config = dict(model.named_parameters()), model.config

    def mlp(name, x):
        return w[f"{name}.weight"] @ x + w[f"{name}.bias"]

    prefix = prefix[-config.window :]
    places = range(len(prefix))
    places = places[::-1] if config.positions == "from_last" else places
    x = w["items.ids.weight"][prefix] + w["positions.weight"][list(places)]  # Eq. 1
    interests = []
    for t in range(len(prefix)):
        attended = attention(mlp("query.0", x[t]).relu(), x[: t + 1])  # Eq. 3
        summed = attended + mlp("feed_forward.2", mlp("feed_forward.0", attended).relu())  # Eq. 4
        summed = summed + x[t] if config.input_residual else summed
        normed = (summed - summed.mean()) / (summed.var(correction=0) + 1e-5).sqrt()
        interests.append(normed * w["layer_norm.weight"] + w["layer_norm.bias"])
    session = attention(interests[-1], torch.stack(interests))  # Eq. 5
    cosines = F.cosine_similarity(session[None], w["items.ids.weight"])
    return torch.softmax(config.scale * cosines, dim=0)  # Eq. 6


def plain_loss(model, gamma):
    p = torch.stack([probabilities(model, prefix)[target] for prefix, target in pairs(EXAMPLES)])
    return -((2 - 2 * p) ** gamma * p.log()).mean()  # Eq. 7


def random_model(**settings):
    model = build_model(
        recipe_for(dimension=8, window=WINDOW, **NO_DROPOUT, **settings).model, ITEMS
    )
    torch.manual_seed(0)
    for weight in model.parameters():  # large enough for every term to matter
        torch.nn.init.normal_(weight, std=0.5)
    return model


PRECISIONS = {"float32": 1e-4, "bfloat16": 3e-2}


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    ("gamma", "reading", "softmax"),
    [
        *((gamma, {}, "exact") for gamma in (0, 0.5, 2, 6)),
        (2, {"positions": "from_first"}, "exact"),
        (2, {"input_residual": False}, "exact"),
        (2, {}, "sampled"),  # which draws every item of so small a catalogue
    ],
)
def test_loss_and_gradients_match_the_equations(
    gamma, reading, softmax, precision, as_on_a_gpu, monkeypatch
):
    monkeypatch.setattr("mtaw.training.batching.GROUP_COST_IN_CLICKS", 5)  # several groups
    model = random_model(**reading)
    reference = copy.deepcopy(model).double()
    expected = plain_loss(reference, gamma)
    expected.backward()

    training = {"batch_size": 999, "precision": precision}
    recipe = recipe_for(loss={"gamma": gamma, "softmax": softmax}, training=training)
    trainer = Trainer.from_recipe(model, EXAMPLES, recipe)
    if as_on_a_gpu:
        trainer.batches = fixed_batches
    loss, gradients = gradients_of(trainer)
    assert loss == pytest.approx(expected.item(), rel=PRECISIONS[precision])
    for fast, plain in zip(gradients, reference.parameters(), strict=True):
        assert (fast - plain.grad).norm() <= PRECISIONS[precision] * plain.grad.norm()


@torch.no_grad()
def test_scoring_and_the_benchmarks_plain_form_match_the_equations():
    model, prefixes = random_model(), prefixes_of(EXAMPLES, WINDOW)
    expected = [probabilities(model, prefix) for prefix, _ in pairs(EXAMPLES)]
    plain = PlainMTAW(model.config, ITEMS)
    for ours, theirs in zip(model.parameters(), plain.parameters(), strict=True):
        theirs.copy_(ours)
    for scores in (model.score(prefixes), plain(prefixes.items, prefixes.lengths)):
        torch.testing.assert_close(scores.softmax(1), torch.stack(expected), atol=1e-5, rtol=1e-3)


def log_odds_of(sessions, items, targets, dtype, bounded=False):
    buffer = torch.empty(len(sessions) * len(items), dtype=dtype)
    return TargetLogOdds.apply(sessions, items, targets, None, buffer, bounded)


def errors(dtype, sessions, items, targets, factors, bounded=False):
    """Of the log odds and of both gradients against float64's, relative to their size."""
    narrow, wide = ([v.to(t, copy=True).requires_grad_() for v in (sessions, items)]
                    for t in (torch.float32, torch.float64))  # fmt: skip
    ours, logits = log_odds_of(*narrow, targets, dtype, bounded), wide[0] @ wide[1].T
    negatives = logits.scatter(1, targets[:, None], -torch.inf).logsumexp(1)
    exact = logits.gather(1, targets[:, None])[:, 0] - negatives
    found = [ours, *torch.autograd.grad(ours, narrow, factors)]
    wanted = [exact, *torch.autograd.grad(exact, wide, factors.double())]
    return [((a - b).norm() / b.norm()).item() for a, b in zip(found, wanted, strict=True)]


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize("shape", [(1, 2, 2), (70, 97, 7), (300, 1000, 101), (33, 192, 300)])
def test_the_softmax_of_any_shape_matches_float64(dtype, tolerance, shape, bounded):
    torch.manual_seed(0)
    examples, items, d = shape
    vectors = 16 * F.normalize(torch.randn(examples, d)), F.normalize(torch.randn(items, d))
    targets, factors = torch.randint(items, (examples,)), torch.randn(examples)
    assert max(errors(dtype, *vectors, targets, factors, bounded)) < tolerance


@pytest.mark.parametrize("offset", [-300, 300])
def test_the_softmax_takes_logits_of_any_size(offset):
    torch.manual_seed(0)
    sessions, items = F.pad(torch.randn(9, 5), (0, 1), value=offset), 8 * torch.randn(50, 6)
    items[:, -1] = 1
    targets = (sessions @ items.T).argmax(dim=1)  # far ahead of some of their negatives
    assert max(errors(torch.float32, sessions, items, targets, torch.ones(9))) < 1e-3


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("gamma", [0, 0.3, 6, 20])
def test_the_loss_stays_finite_when_the_model_is_sure_whether_right_or_wrong(gamma, dtype):
    items = torch.tensor([[1.0, 0.0], [-1.0, 0.0]], requires_grad=True)
    sessions = torch.tensor([[40.0, 0.0], [40.0, 0.0]], requires_grad=True)  # the largest scale
    log_odds = log_odds_of(sessions, items, torch.tensor([0, 1]), dtype)
    loss = adaptive_weight_loss(log_odds, gamma).mean()
    loss.backward()
    assert loss.item() == pytest.approx(2**gamma * 80 / 2, rel=1e-3)
    assert items.grad.isfinite().all()
    assert sessions.grad.isfinite().all()


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_keeps_the_mean_and_rests_in_evaluation(rate):
    torch.manual_seed(0)
    ones = torch.ones(1001, 801, requires_grad=True)
    dropped, again = Dropout(rate)(ones), Dropout(rate)(ones)
    dropped.sum().backward()
    assert torch.equal(ones.grad, dropped)
    dropped = dropped.detach()
    for other in (again, dropped.roll(1), dropped.roll(1, 0)):
        assert ((dropped == 0) & (other == 0)).float().mean() == pytest.approx(rate**2, abs=0.01)
    for byte in range(8):  # every byte of a random word must be fair
        assert (dropped.flatten()[byte::8] == 0).float().mean() == pytest.approx(rate, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.02)
    assert torch.equal(Dropout(rate).eval()(ones), ones)
