"""The fast path against the paper's equations, stated plainly: float64, one prefix at a time."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F

from benchmarks.plain_mtaw import PlainMTAW
from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.models import build_model
from mtaw.models.config import ModelConfig
from mtaw.models.layers.regularisation import Dropout, L2Norm
from mtaw.training.config import LossConfig, TrainingConfig
from mtaw.training.objectives import adaptive_weight_loss
from mtaw.training.softmax import rivals_for, target_log_odds
from mtaw.training.trainer import Trainer
from tests.helpers import CPU, gradients_of, needs_kernels, one_batch, pairs, random_sessions

ITEMS, WINDOW = 50, 6
EXAMPLES = Examples.from_sessions(random_sessions(0, 8, ITEMS, longest=10))
NO_DROPOUT = {"input_dropout": 0, "interest_dropout": 0, "item_dropout": 0}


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
    x = w["items.weight"][prefix] + w["positions.weight"][list(places)]  # Eq. 1
    interests = []
    for t in range(len(prefix)):
        attended = attention(mlp("query.0", x[t]).relu(), x[: t + 1])  # Eq. 3
        summed = attended + mlp("feed_forward.2", mlp("feed_forward.0", attended).relu())  # Eq. 4
        summed = summed + x[t] if config.input_residual else summed
        normed = (summed - summed.mean()) / (summed.var(correction=0) + 1e-5).sqrt()
        interests.append(normed * w["layer_norm.weight"] + w["layer_norm.bias"])
    session = attention(interests[-1], torch.stack(interests))  # Eq. 5
    cosines = F.cosine_similarity(session[None], w["items.weight"])
    return torch.softmax(config.scale * cosines, dim=0)  # Eq. 6


def plain_loss(model, gamma):
    p = torch.stack([probabilities(model, prefix)[target] for prefix, target in pairs(EXAMPLES)])
    return -((2 - 2 * p) ** gamma * p.log()).mean()  # Eq. 7


def random_model(**settings):
    model = build_model(ModelConfig(dimension=8, window=WINDOW, **NO_DROPOUT, **settings), ITEMS)
    torch.manual_seed(0)
    for weight in model.parameters():  # large enough for every term to matter
        torch.nn.init.normal_(weight, std=0.5)
    return model


PRECISIONS = {"float32": 1e-4, "bfloat16": 3e-2, "int16": 2e-3}


@pytest.fixture(params=["kernels", "no compiler", "fixed shapes"])
def path(request, monkeypatch):
    if request.param == "kernels":
        needs_kernels()
    else:
        monkeypatch.setattr("mtaw.native.library", lambda: None)
    monkeypatch.setattr("mtaw.training.batching.GROUP_COST_IN_CLICKS", 5)  # several groups
    return request.param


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
def test_loss_and_gradients_match_the_equations(gamma, reading, softmax, precision, path):
    model = random_model(**reading)
    reference = copy.deepcopy(model).double()
    expected = plain_loss(reference, gamma)
    expected.backward()

    config = TrainingConfig(batch_size=999, device="cpu", precision=precision)
    settings = EXAMPLES, LossConfig(gamma, softmax), config
    if precision == "int16" and path != "kernels":
        with pytest.raises(UserError, match=r"training\.precision is int16"):
            Trainer(model, *settings)
        return
    loss, gradients = gradients_of(Trainer(model, *settings, fixed_shapes=path == "fixed shapes"))
    assert loss == pytest.approx(expected.item(), rel=PRECISIONS[precision])
    for fast, plain in zip(gradients, reference.parameters(), strict=True):
        assert (fast - plain.grad).norm() <= PRECISIONS[precision] * plain.grad.norm()


@torch.no_grad()
def test_scoring_and_the_benchmarks_plain_form_match_the_equations():
    model, batch = random_model(), one_batch(EXAMPLES, WINDOW)
    expected = [probabilities(model, EXAMPLES.prefix(i).tolist()) for i in batch.examples]
    plain = PlainMTAW(model.config, ITEMS)
    for ours, theirs in zip(model.parameters(), plain.parameters(), strict=True):
        theirs.copy_(ours)
    for scores in (
        model.score(batch.groups),
        torch.cat([plain(g.items, g.lengths) for g in batch.groups]),
    ):
        torch.testing.assert_close(scores.softmax(1), torch.stack(expected), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int16])
@pytest.mark.parametrize("gamma", [0, 0.3, 6, 20])
def test_the_loss_stays_finite_when_the_model_is_sure_whether_right_or_wrong(gamma, dtype):
    if dtype == torch.int16:
        needs_kernels()
    items = torch.tensor([[1.0, 0.0], [-1.0, 0.0]], requires_grad=True)
    sessions = torch.tensor([[40.0, 0.0], [40.0, 0.0]], requires_grad=True)  # the largest scale
    log_odds = target_log_odds(rivals_for(2, 2, dtype, CPU), sessions, items, torch.tensor([0, 1]))
    loss = adaptive_weight_loss(log_odds, gamma)
    loss.backward()
    assert loss.item() == pytest.approx(2**gamma * 80 / 2, rel=1e-3)
    assert items.grad.isfinite().all()
    assert sessions.grad.isfinite().all()


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_keeps_the_mean_and_rests_in_evaluation(rate, path):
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


def test_unit_vectors_with_dropout_have_the_gradient_of_their_own_mask(path):
    torch.manual_seed(0)
    rows, weights = torch.randn(300, 21, requires_grad=True), torch.randn(300, 21)
    fast = L2Norm(dropout=0.25)(rows)
    plain = F.normalize(rows) * (fast != 0) / 0.75
    assert (fast == 0).float().mean() == pytest.approx(0.25, abs=0.02)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(*(torch.autograd.grad(y, rows, weights) for y in (fast, plain)))
