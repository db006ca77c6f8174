"""The ranker's candidates, and the value of each of its features on a tiny log."""

from dataclasses import replace
from math import exp, log, log1p, sqrt

import numpy as np
import pytest
import torch

from mtaw.artifacts.trained_model import TrainedModel
from mtaw.data.examples import Examples
from mtaw.errors import UserError
from mtaw.inference.export import export_stages
from mtaw.inference.runtime import exported_scorer
from mtaw.inference.stages import scorer_of
from mtaw.models.layers.items import ItemEncoder
from mtaw.models.mtaw import MTAW
from mtaw.models.prefixes import Prefixes
from mtaw.models.registry import build_model
from mtaw.reranking.candidates import shortlist
from mtaw.reranking.event_index import EventIndex
from mtaw.reranking.features import HOST_FEATURES, HostFeatures
from mtaw.reranking.features.network import NETWORK_FEATURES, network_features
from mtaw.reranking.features.past_sessions import UNIT
from mtaw.reranking.signals import LATEST_CLICKS
from mtaw.reranking.two_stage import TwoStage
from mtaw.training.trainer import Trainer
from tests.helpers import random_sessions, recipe_for, scores_of

A, B, C, D, ITEMS = 10, 11, 12, 13, 20


def described(past, prefix, size=10, retrieved=range(ITEMS)):
    """Each candidate's features by name, in the candidates' order."""
    index = EventIndex.of(np.concatenate(past), np.cumsum([0, *map(len, past)]), ITEMS)
    query = np.array([prefix]), np.array([len(prefix)]), np.array([retrieved])
    found = shortlist(index, *query, np.zeros(ITEMS, np.float32), np.array([[-1]]), size)
    rows = zip(found.candidates[0], HostFeatures(index)(found)[0], strict=True)
    return {item: dict(zip(HOST_FEATURES, row, strict=True)) for item, row in rows}


# The past has the sessions ABC and DB, and the prefix is AB. So A has 1 past click and B has 2,
# and each of those counts 1 / (clicks + 2). A, being one click back, has half B's weight.
OF_A, OF_B = 1 / 3, 1 / 4
RARITY_A, RARITY_B = log1p(2 / 6) / 8, log1p(2 / 7) / 8
LIKE_ABC, LIKE_DB = (RARITY_B + 0.8 * RARITY_A) / sqrt(3), RARITY_B / sqrt(2)
NEAR = {A: OF_B, B: OF_A / 2, C: OF_B + OF_A / 4, D: OF_B}
SIGNALS = {  # of C, and of D
    "next": (OF_B, 0),
    "previous": (0, OF_B),
    "after": (OF_B, 0),
    "before": (0, OF_B),
    "next_after_same_pair": (1, 0),
    "after_earlier_items": (OF_A / 4, 0),
    "near_any_item": (NEAR[C], NEAR[D]),
    "co_visits": (1 + sqrt(1 / 2), 1),
    "co_visits_if_rare": (sqrt(OF_B) / 3 + sqrt(OF_A) / 6, sqrt(OF_B) / 2),
    "two_hops": (NEAR[B] * OF_B + NEAR[A] * OF_A / 2, NEAR[B] * OF_B),
    "neighbours_of_whole_prefix": ((RARITY_A + RARITY_B) ** 2 / 3, LIKE_DB**2),
    "closest_neighbours": (LIKE_ABC**4, LIKE_DB**4),
    "recent_neighbours": (LIKE_ABC**2 * exp(-10 * 4 / 5), LIKE_DB**2 * exp(-10 / 5)),
    "best_neighbour": (LIKE_ABC, LIKE_DB),
    "near_in_neighbours": (LIKE_ABC**2, LIKE_DB**2 / 2),
}
# Of the candidate C, for the prefix ABCCAB and the past sessions ACC and BAB.
OF_PREFIX = {
    "clicks": 2,
    "recency": 1 / 3,
    "faded_clicks": 0.8**2 + 0.8**3,
    "clicks_after_current": 1,
    "clicks_before_current": 0,
    "clicks_after_same_pair": 1,
    "prefix_length": 6,
    "prefix_variety": 3 / 6,
    "current_item_clicks": 2,
    "prefix_faded_returns": 1 + 0.7 + 0.7**2,
    "prefix_reload_share": 1 / 6,
}
OF_ITEMS = {
    **{
        f"{of}_{name}_trend": log(0.1 + 2 * exp(-age / span))
        for of, age in [("item", 1), ("current_item", 1 / 2)]
        for name, span in [("short", 0.01), ("medium", 0.05), ("long", 0.25)]
    },
    "item_return_rate": 2 / 5,
    "item_reload_rate": 1.3 / 5,
    "current_item_return_rate": 2 / 5,
    "current_item_reload_rate": 0.3 / 5,
}
# Of the candidate (0.6, 0.8), for clicks on (0, 1), (-1, 0) and (1, 0) and the session (5, 5).
OF_NETWORK = {
    "log_probability": -16,
    "session_logit": 7,
    "cosine_with_current": 0.6,
    "cosine_with_previous": -0.6,
    "cosine_with_latest": (0.6 - 0.7 * 0.6 + 0.49 * 0.8) / 2.19,
    "cosine_with_nearest": 0.8,
}


def test_every_feature_has_a_test_of_its_value():
    tested = [*SIGNALS, *(f"{name}_share" for name in SIGNALS), *OF_PREFIX, *OF_ITEMS, *OF_NETWORK]
    assert sorted(tested) == sorted([*HOST_FEATURES, *NETWORK_FEATURES])


@pytest.mark.parametrize("name", SIGNALS)
def test_a_signal_from_past_sessions_and_its_share_among_the_new_candidates(name):
    features = described([[A, B, C], [D, B]], [A, B], ITEMS)
    for item, value in zip((C, D), SIGNALS[name], strict=True):
        share = sqrt(value / (value + sum(SIGNALS[name]) + UNIT))
        assert features[item][name] == pytest.approx(log1p(value / UNIT), rel=1e-4)
        assert features[item][f"{name}_share"] == pytest.approx(share, rel=1e-4)


def test_the_features_of_the_prefix_and_of_the_items():
    features = described([[A, C, C], [B, A, B]], [A, B, C, C, A, B], ITEMS)
    expected = {name: log1p(value) for name, value in OF_PREFIX.items()} | OF_ITEMS
    assert {name: features[C][name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert features[A]["clicks_before_current"] == pytest.approx(log1p(2))


def test_the_features_of_the_network():
    clicks = torch.tensor([[[0.0, 1], [-1, 0], [1, 0], [1, 0]]])  # the last is padding
    prefixes = Prefixes(torch.zeros(1, 4), torch.tensor([3]))
    others = torch.tensor([[-20.0]]), torch.tensor([[5.0, 5]]), clicks, torch.tensor([[[0.6, 0.8]]])
    values = network_features(prefixes, *others).flatten().tolist()
    assert dict(zip(NETWORK_FEATURES, values, strict=True)) == pytest.approx(OF_NETWORK)


def test_past_sessions_propose_what_followed_before_the_networks_items():
    assert list(described([[A, B, C]] * 5 + [[B, D]], [A, B])) == [C, D, *range(8)]


def test_only_an_items_latest_clicks_are_read():
    assert list(described([[A, B]] * 999 + [[A, C]] * LATEST_CLICKS, [A])) == [C, *range(9)]


def served(model):
    graphs, names = export_stages(model)
    weights, description = TrainedModel(model, "").contents()
    return exported_scorer(graphs, weights, description | {"export": names})


def test_a_saved_model_gets_the_features_that_it_names_whatever_others_there_are(tmp_path):
    """Its scores equal those of a ranker with all the features, which ignores the others."""
    torch.manual_seed(0)
    sessions, network = random_sessions(0, 30, ITEMS), build_model({"name": "mtaw_plus"}, ITEMS)
    few = TwoStage(network, ["cosine_with_latest", "log_probability"], ["recency", "two_hops"])
    every, names = TwoStage(network), [*NETWORK_FEATURES, *HOST_FEATURES]
    columns = [names.index(name) for name in (*few.network_features, *few.host_features)]
    with torch.no_grad():
        few.ranker.correction.normal_()
        weights = few.ranker.state_dict()
        wide = torch.zeros(64, len(names)).index_copy(
            1, torch.tensor(columns), weights["hidden.0.weight"]
        )
    unscaled = {"mean": every.ranker.mean, "spread": every.ranker.spread}
    every.ranker.load_state_dict(weights | unscaled | {"hidden.0.weight": wide})
    for model in (few, every):
        model.fit(examples := Examples.from_sessions(sessions))
    TrainedModel(few, "").save(tmp_path / "model")
    loaded = TrainedModel.load(tmp_path / "model").for_vocabulary("")
    torch.testing.assert_close(scores_of(loaded, sessions), scores_of(every, sessions))
    lists = served(loaded).lists(examples, 5), scorer_of(every).lists(examples, 5)
    np.testing.assert_allclose(lists[0].scores, lists[1].scores, atol=1e-4)


def test_a_feature_from_a_newer_release_is_named():
    model = TwoStage(build_model({"name": "mtaw_plus"}, ITEMS), host_features=["price"])
    model.fit(Examples.from_sessions([[A, B]]))
    with pytest.raises(UserError, match=r"newer mtaw.*price"):
        scorer_of(model)


def test_an_items_vector_is_the_sum_of_its_id_and_its_features():
    encoder = ItemEncoder(3, 4)
    encoder.add_feature("tags", torch.tensor([[0, 1], [1, -1], [-1, -1]]))
    encoder.add_feature("price", torch.tensor([[0.0], [0.0], [2.0]]))
    assert torch.equal(encoder(), encoder.ids.weight)
    tags, (price,) = (block.weight.detach().normal_() for block in encoder.features.values())
    expected = encoder.ids.weight + torch.stack([tags[0] + tags[1], tags[1], 2 * price])
    torch.testing.assert_close(encoder(), expected)
    torch.testing.assert_close(encoder(torch.tensor([[2, 0]])), expected[None, [2, 0]])


def test_a_model_that_names_an_event_column_learns_from_it_and_is_served_with_it(tmp_path):
    class ByTime(MTAW):
        event_columns = ("time",)

        def embed(self, prefixes):
            return super().embed(prefixes) + self.items(prefixes.columns["time"])

    examples = Examples.from_sessions([[A, B], [A, C]] * 100)
    examples = replace(examples, columns={"time": np.tile([1, 0, 2, 0], 100)})
    recipe = recipe_for(training={"epochs": 5})
    trainer = Trainer.from_recipe(ByTime(MTAW.Config("mtaw"), ITEMS), examples, recipe)
    trainer.fit(tmp_path / "checkpoint")
    for scorer in (scorer_of(trainer.ema), served(trainer.ema)):
        assert (scorer.lists(examples, 1).items[:, 0] == examples.targets).all()
