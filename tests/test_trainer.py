import pytest
import torch

from mtaw.artifacts.trained_model import TrainedModel
from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.evaluation.ranking import recommend
from mtaw.models.registry import build_model
from mtaw.training.config import TrainingConfig
from mtaw.training.hardware import choose_device, choose_precision
from mtaw.training.negatives import Negatives
from mtaw.training.objectives import Objective
from mtaw.training.trainer import Trainer
from tests.helpers import (
    CPU,
    random_sessions,
    recipe_for,
    trainer_for,
)

ITEMS = 20
EXAMPLES = Examples.from_sessions(random_sessions(0, 40, ITEMS))


def trainer_of(examples=EXAMPLES, gamma=2, dimension=16, softmax="exact", **training):
    training = {"epochs": 4, "patience": 2, "batch_size": 64} | training
    loss = {"gamma": gamma, "softmax": softmax, "samples": 8}
    return trainer_for(recipe_for("mtaw", loss, training, dimension=dimension), examples, ITEMS)


def fit(path, validate=None, **settings):
    trainer = trainer_of(**settings)
    return trainer.ema, trainer.fit(path, validate)


def flat(model):
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach()


def scripted(*scores):
    """A validation that gives these scores in turn, and is interrupted when they run out."""
    left = list(scores)

    def validate(_):
        if not left:
            raise KeyboardInterrupt
        return dict.fromkeys(["P@20", "MRR@20", "NDCG@20"], left.pop(0))

    return validate


@pytest.mark.parametrize("softmax", ["exact", "sampled"])
@pytest.mark.parametrize("precision", ["auto", "float32", "bfloat16"])
def test_it_learns_a_planted_pattern(tmp_path, softmax, precision):
    cycles = [[(start + 3 * step) % ITEMS for step in range(4)] for start in range(ITEMS)] * 10
    examples = Examples.from_sessions(cycles)
    settings = {"epochs": 15, "dimension": 100, "softmax": softmax, "precision": precision}
    model, _ = fit(tmp_path / "a", examples=examples, **settings)
    best = recommend(model, [cycle[:3] for cycle in cycles], k=1)[:, 0]
    assert best.tolist() == [cycle[3] for cycle in cycles]


def test_a_seed_repeats_a_run_exactly(tmp_path):
    first, again, other = (fit(tmp_path / str(n), seed=s)[0] for n, s in enumerate([7, 7, 8]))
    assert torch.equal(flat(first), flat(again))
    assert not torch.equal(flat(first), flat(other))


def test_it_stops_early_and_names_the_best_epoch(tmp_path):
    _, history = fit(tmp_path / "a", scripted(1, 3, 2, 3, 9), epochs=9)
    assert (history.best_epoch, len(history.epochs)) == (2, 4)


@pytest.mark.parametrize("scores", [(1, 2, 3, 4), (1, 3, 2, 2)])
@pytest.mark.parametrize("done", [1, 3])
@pytest.mark.parametrize("softmax", ["exact", "sampled"])
def test_a_resumed_training_equals_an_unbroken_one(tmp_path, scores, done, softmax):
    unbroken, expected = fit(tmp_path / "a", scripted(*scores), softmax=softmax)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "b", scripted(*scores[:done]), softmax=softmax)
    resumed, history = fit(tmp_path / "b", scripted(*scores[done:]), softmax=softmax)
    assert torch.equal(flat(resumed), flat(unbroken))
    assert [epoch.loss for epoch in history.epochs] == [epoch.loss for epoch in expected.epochs]


@pytest.mark.parametrize(
    "change",
    [
        {"gamma": 6},
        {"learning_rate": 0.02},
        {"examples": Examples.from_sessions(random_sessions(1, 40, ITEMS))},
    ],
)
def test_a_checkpoint_is_not_resumed_under_other_data_or_settings(tmp_path, change):
    fit(tmp_path / "used")
    over_old, fresh = (fit(tmp_path / name, **change)[0] for name in ("used", "new"))
    assert torch.equal(flat(over_old), flat(fresh))


def test_a_non_finite_loss_stops_the_run_and_saves_nothing(tmp_path):
    with pytest.raises(UserError, match=r"loss became (nan|inf) in epoch 1"):
        fit(tmp_path / "a", learning_rate=1e30)
    assert not list(tmp_path.iterdir())


def test_a_saved_model_opens_whole_and_only_with_its_own_vocabulary(tmp_path):
    model, _ = fit(tmp_path / "a", epochs=1)
    TrainedModel(model, "its own").save(tmp_path / "model")
    loaded = TrainedModel.load(tmp_path / "model")
    assert torch.equal(flat(loaded.for_vocabulary("its own")), flat(model))
    assert loaded.for_vocabulary("its own").config == model.config
    with pytest.raises(UserError, match="another vocabulary"):
        loaded.for_vocabulary("another run's")


def test_a_damaged_or_newer_model_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "model"
    with monkeypatch.context() as patch:
        patch.setattr("mtaw.arrays.FORMAT_VERSION", 99)
        TrainedModel(build_model({"name": "mtaw"}, ITEMS), "").save(path)
    with pytest.raises(UserError, match="newer mtaw"):
        TrainedModel.load(path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(UserError, match="damaged"):
        TrainedModel.load(path)


@pytest.mark.parametrize(("has", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_bfloat16_is_chosen_only_where_the_processor_has_it(monkeypatch, has, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has})
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    assert choose_precision("auto", CPU) == dtype


@pytest.fixture
def card(monkeypatch):
    """One GPU, for which this torch has kernels until a test changes its capability."""
    facts = {
        "is_available": True,
        "device_count": 1,
        "get_device_name": "Old Card",
        "get_device_capability": (8, 6),
        "get_arch_list": ["sm_75", "sm_80", "sm_90", "compute_90"],
    }
    for name in facts:
        monkeypatch.setattr(torch.cuda, name, lambda name=name: facts[name])
    return facts


@pytest.mark.parametrize(
    ("capability", "device"), [((6, 1), "cpu"), ((7, 0), "cpu"), ((12, 0), "cuda")]
)
def test_auto_takes_only_a_card_that_torch_has_kernels_for(card, capability, device):
    card["get_device_capability"] = capability
    assert choose_device("auto").type == device
    if device == "cpu":
        with pytest.raises(UserError, match="no kernels for the Old Card"):
            choose_device("cuda")


def test_more_ranks_than_gpus_are_refused_unless_they_use_the_cpu(card, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with pytest.raises(UserError, match="2 processes on a machine with 1 GPU,"):
        choose_device("auto")
    assert choose_device("cpu").type == "cpu"


def test_a_gpu_is_used_where_there_is_one_and_a_missing_one_is_named(card, monkeypatch):
    assert choose_device("auto").type == "cuda"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(UserError, match="no GPU"):
        choose_device("cuda")


@pytest.mark.parametrize("softmax", ["exact", "sampled"])
def test_without_an_average_the_weights_themselves_are_delivered(softmax):
    trainer = trainer_of(softmax=softmax, averaged_epochs=0)
    trainer.train_epoch(1)
    torch.testing.assert_close(flat(trainer.ema), flat(trainer.model))


@pytest.mark.parametrize("softmax", ["exact", "sampled"])
def test_the_learning_rate_falls_tenfold_after_each_decay(tmp_path, softmax):
    settings = {"softmax": softmax, "averaged_epochs": 0, "decay_epochs": 2}
    weights = [flat(fit(tmp_path / str(n), epochs=n, **settings)[0]) for n in (1, 2, 3)]
    second, third = torch.stack(weights).diff(dim=0).norm(dim=1)
    assert 0.05 < third / second < 0.15


def test_adams_epsilon_and_the_weight_decay_mean_the_same_at_every_gamma():
    """With so many items, p stays near 0, and the AW loss is 2^γ times cross-entropy."""

    def change(gamma):
        training = {
            "batch_size": 64,
            "adam_epsilon": 0.1,
            "weight_decay": 0.01,
            "precision": "float32",
        }
        recipe = recipe_for(
            "mtaw", {"gamma": gamma, "softmax": "exact"}, training, dimension=16, scale=1
        )
        trainer = trainer_for(recipe, EXAMPLES, 5000)
        start = flat(trainer.model)
        trainer.train_epoch(1)
        return flat(trainer.model) - start

    assert (change(6) - change(0)).norm() < 0.05 * change(0).norm()


def test_a_training_says_which_limit_it_met(tmp_path):
    assert fit(tmp_path / "a", scripted(1, 2, 3, 4))[1].cap == "epochs"
    assert fit(tmp_path / "b", scripted(1, 2, 3, 2))[1].cap is None


def test_the_trainer_minimises_the_objective_that_it_is_handed():
    class AvoidTheTarget(Objective):
        def losses(self, predictions):
            return predictions.log_odds()

    examples, model = Examples.from_sessions([[0, 1]] * 64), build_model({"name": "mtaw"}, ITEMS)
    config = TrainingConfig(batch_size=4, device="cpu")
    trainer = Trainer(model, examples, AvoidTheTarget(), Negatives(ITEMS), config)
    trainer.train_epoch(1)
    assert recommend(trainer.ema, [[0]], ITEMS)[0, -1] == 1


@pytest.mark.parametrize(("scores", "best"), [((1, 2, 2.01, 9), 3), ((1, 2, 1.9, 9), 2)])
def test_on_many_examples_one_epoch_without_a_real_gain_ends_it(
    tmp_path, monkeypatch, scores, best
):
    assert len(fit(tmp_path / "a", scripted(*scores), patience=None)[1].epochs) == 4
    monkeypatch.setattr("mtaw.training.trainer.SMOOTH_EXAMPLES", len(EXAMPLES))
    _, history = fit(tmp_path / "b", scripted(*scores), patience=None)
    assert (len(history.epochs), history.best_epoch, history.cap) == (3, best, None)


@pytest.mark.parametrize(("patience", "epochs"), [(None, 4), (2, 6)])
def test_gains_as_small_as_noise_keep_no_training_going_by_default(tmp_path, patience, epochs):
    creeping = scripted(1, 2, 2.01, 2.02, 2.03, 2.04)
    _, history = fit(tmp_path / "a", creeping, patience=patience, epochs=6)
    assert len(history.epochs) == history.best_epoch == epochs
