"""The softmax's quick forms against float64, on awkward shapes and on every instruction set."""

import pytest
import torch
import torch.nn.functional as F

from mtaw import native
from mtaw.models.layers.regularisation import MLP
from mtaw.training.softmax import rivals_for, target_log_odds
from tests.helpers import CPU, needs_kernels


@pytest.fixture(scope="module", params=["", "-mno-avx512vnni", "-mno-avx512f"])
def kernels(request):
    needs_kernels()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CXX", f"c++ {request.param}")
        native.library.cache_clear()
        assert native.library()
        yield
    native.library.cache_clear()


def errors(dtype, sessions, items, targets, factors):
    """Of the log-odds and of both gradients, relative to their size."""
    results = []
    for precision in (dtype, torch.float64):
        wide = torch.float64 if precision == torch.float64 else torch.float32
        inputs = [values.to(wide, copy=True).requires_grad_() for values in (sessions, items)]
        if precision == torch.float64:
            logits = inputs[0] @ inputs[1].T
            rivals = logits.scatter(1, targets[:, None], -torch.inf).logsumexp(1)
            odds = logits.gather(1, targets[:, None])[:, 0] - rivals
        else:
            odds = target_log_odds(
                rivals_for(len(items), len(sessions), dtype, CPU), *inputs, targets
            )
        results.append([odds, *torch.autograd.grad(odds, inputs, factors.to(wide))])
    return [
        ((ours - exact).norm() / exact.norm()).item() for ours, exact in zip(*results, strict=True)
    ]


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.int16, 2e-3), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize("shape", [(1, 2, 2), (70, 97, 7), (300, 1000, 101), (33, 192, 300)])
def test_any_shape_matches_float64(kernels, dtype, tolerance, shape):
    torch.manual_seed(0)
    examples, items, d = shape
    vectors = 16 * F.normalize(torch.randn(examples, d)), F.normalize(torch.randn(items, d))
    targets, factors = torch.randint(items, (examples,)), torch.randn(examples)
    assert max(errors(dtype, *vectors, targets, factors)) < tolerance


@pytest.mark.parametrize("offset", [-300, 300])
def test_float32_takes_logits_of_any_size(offset):
    torch.manual_seed(0)
    sessions, items = F.pad(torch.randn(9, 5), (0, 1), value=offset), 8 * torch.randn(50, 6)
    items[:, -1] = 1
    targets = (sessions @ items.T).argmax(dim=1)  # far ahead of some of their rivals
    assert max(errors(torch.float32, sessions, items, targets, torch.ones(9))) < 1e-3


@pytest.mark.parametrize("size", [1e-3, 1, 10])
def test_int16_sums_do_not_overflow_when_all_vectors_agree(kernels, size):
    torch.manual_seed(0)
    direction = torch.eye(100)[0] * size
    sessions, items = (
        direction + 0.01 * torch.randn(count, 100) / max(1, size) for count in (512, 500)
    )
    odds, _, to_items = errors(torch.int16, sessions, items, torch.arange(512) % 3, torch.ones(512))
    assert max(odds, to_items) < 5e-3


def test_int16_keeps_the_gradient_of_rarely_likely_items(kernels):
    """Adam scales each row's step to its own gradient, so small rows matter as much as large."""
    torch.manual_seed(0)
    sessions = 16 * F.normalize(torch.randn(256, 32))
    items = F.normalize(torch.cat([sessions + torch.randn(256, 32), torch.randn(3000, 32)]))
    items = items[torch.randperm(len(items))]
    rivals, factors = rivals_for(0, 0, torch.int16, CPU), torch.rand(256) ** 6
    log_totals, _ = rivals.summarize(sessions, items, torch.full((256,), -1))
    exact = (sessions @ items.T).double().softmax(1).T @ (factors[:, None] * sessions).double()
    error = (rivals.spread(sessions, factors, log_totals) - exact).norm(dim=1) / exact.norm(dim=1)
    assert error.median() < 0.01


@pytest.mark.parametrize(
    ("rows", "sizes"), [(1, (2, 2, 2)), (200, (100, 100, 100)), (97, (7, 130, 16))]
)
def test_fused_linear_layers_match_pytorchs(kernels, rows, sizes):
    torch.manual_seed(0)
    layers = torch.nn.Linear(*sizes[:2]), torch.nn.ReLU(), torch.nn.Linear(*sizes[1:])
    values, weights = torch.randn(rows, sizes[0], requires_grad=True), torch.randn(rows, sizes[2])
    results = []
    for network in (MLP(*layers), torch.nn.Sequential(*layers)):
        output = network(values)
        results.append(
            [output, *torch.autograd.grad(output, [values, *network.parameters()], weights)]
        )
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_without_a_compiler_there_are_no_kernels_and_no_error(monkeypatch):
    for compiler in ("false", "no-such-compiler"):
        monkeypatch.setenv("CXX", compiler)
        assert native.library.__wrapped__() is None
