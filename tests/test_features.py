"""The ranker's candidates, and the value of each of its features on a tiny log."""

from dataclasses import replace
from math import exp, log, log1p, sqrt

import numpy as np
import pyarrow as pa
import pytest
import torch

from mtaw.artifacts.trained_model import TrainedModel
from mtaw.data.catalogue import Catalogue
from mtaw.data.events import END_OF_TIME, Events
from mtaw.data.examples import Examples
from mtaw.data.products import Products
from mtaw.errors import UserError
from mtaw.inference.export import export_stages
from mtaw.inference.runtime import exported_scorer
from mtaw.inference.stages import scorer_of
from mtaw.models.mtaw import MTAW
from mtaw.models.prefixes import Prefixes
from mtaw.models.registry import build_model
from mtaw.reranking.candidates import Query, Sources, shortlist
from mtaw.reranking.features import GROUPS, HostFeatures
from mtaw.reranking.features.network import NETWORK_FEATURES, network_features
from mtaw.reranking.features.past_sessions import UNIT
from mtaw.reranking.features.trends import WINDOWS
from mtaw.reranking.observing import GrowingIndex
from mtaw.reranking.signals import LATEST_CLICKS, TREND_FADING
from mtaw.reranking.two_stage import TwoStage
from mtaw.training.trainer import Trainer
from tests.helpers import random_sessions, recipe_for, scores_of

A, B, C, D, ITEMS = 10, 11, 12, 13, 20


def described(past, prefix, size=10, observed=(), products=None, history=(), types=None, **sources):
    """Each candidate's features by name, in the candidates' order."""
    index = GrowingIndex(as_events(past), ITEMS)
    learnt = index.index
    index.add(as_events(observed, start=10**12))
    parts = prefix, len(prefix), types or [0] * len(prefix), history, END_OF_TIME, [-1]
    query = Query(*(np.array([part], np.int64) for part in parts))
    sources = Sources(int(0.3 * size), **sources)
    found = shortlist(index.index, query, np.arange(ITEMS)[None], np.ones(1, bool), sources, size)
    names = [name for group in GROUPS for name in group.names_with(products)]
    features = HostFeatures(learnt, products, names)(index.index, found)[0]
    rows = zip(found.candidates[0], features, strict=True)
    return {item: dict(zip(names, row, strict=True)) for item, row in rows}


def as_events(sessions, start=0):
    items = np.array([item for session in sessions for item in session], np.int64)
    numbers = np.repeat(np.arange(len(sessions)), [len(session) for session in sessions])
    return Events(items, numbers, start + np.arange(len(items)))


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


# Of the candidate C, for the prefix CA, once DC is learnt and AC, AD and C are observed.
# The visitor's history is D, C and A, the latest first.
FADED = [(1 - TREND_FADING) * TREND_FADING**back for back in range(7)]
LIVE_SIGNALS = {
    "trending": FADED[0] + FADED[3] + FADED[5],
    "trending_moves": FADED[3] + FADED[5],
    "observed_next": 1 / 12,
    "recent_next": 1 / 12,
    "observed_near": 1 / 4,
    "near_history": 1 / 4 + 0.64 / 4,
}
OF_LIVE = {
    **{f"clicks_in_latest_{window}": 3 for window in WINDOWS},
    "observed_clicks": 2,
    "learnt_clicks": 1,
    "move_share": 2.6 / 4,
    "exit_share": 3.3 / 4,
    "current_item_observed_clicks": 2,
    "current_item_learnt_clicks": 0,
    "liveness": 5 / 500,
    "history_clicks": 1,
    "history_recency": 1 / 2,
    "history_clicks_near_current": 1,
    "history_length": 3,
    "share_of_prefix_in_history": 1,
}
OF_TYPES = {"in_cart": 1, "ordered": 0, "current_is_cart": 0, "current_is_order": 1}


def test_every_feature_has_a_test_of_its_value():
    signals = [f"{name}{kind}" for name in SIGNALS | LIVE_SIGNALS for kind in ("", "_share")]
    tested = [*signals, *OF_PREFIX, *OF_ITEMS, *OF_LIVE, *OF_TYPES, *OF_NETWORK]
    assert sorted(tested) == sorted([*described([[A, B]], [A])[B], *NETWORK_FEATURES])


def test_the_features_of_live_events_of_the_history_and_of_event_types():
    options = {"history": [D, C, A], "types": [1, 2], "trending": 1}
    features = described([[D, C]], [C, A], ITEMS, [[A, C], [A, D], [C]], **options)[C]
    expected = {name: log1p(value / UNIT) for name, value in LIVE_SIGNALS.items()}
    expected |= {name: log1p(value) for name, value in OF_LIVE.items()} | OF_TYPES
    assert {name: features[name] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_the_features_of_attributes():
    table = {"item": ["a", "b", "c", "d"], "brand": ["x", "y", "Y", None], "price": [1, 2, 4, None]}
    catalogue = Catalogue(pa.table(table), {"brand": "category", "price": "number"})
    products = Products.of([*"0123456789abcd"], catalogue)
    features = described([[A, B]], [B, A], ITEMS, products=products, history=[B])
    one, two, four = np.arcsinh([1, 2, 4])
    expected = {
        "brand_like_current": 0,
        "brand_like_previous": 1,
        "brand_like_session": sqrt(0.85 / 1.85),
        "brand_like_history": 1,
        "price_above_current": np.tanh(four - one),
        "price_from_session": np.tanh(four - (one + two) / 2),
    }
    assert {name: features[C][name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert not any(features[item][name] for name in expected for item in (D, ITEMS - 1))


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
    every = TwoStage.suited_to(network, Examples.from_sessions(sessions))
    of_network, of_host = ["cosine_with_latest", "log_probability"], ["recency", "two_hops"]
    chosen = {"network_features": of_network, "host_features": of_host}
    few, names = TwoStage(network, **every.layout | chosen), every.layout["host_features"]
    names = [*NETWORK_FEATURES, *names]
    columns = [names.index(name) for name in of_network + of_host]
    with torch.no_grad():
        few.ranker.correction.normal_()
        weights = few.ranker.state_dict()
        wide = torch.zeros(64, len(names)).index_copy(
            1, torch.tensor(columns), weights["hidden.0.weight"]
        )
    unscaled = dict(every.ranker.named_buffers())
    every.ranker.load_state_dict(weights | unscaled | {"hidden.0.weight": wide})
    for model in (few, every):
        model.fit(examples := Examples.from_sessions(sessions))
    TrainedModel(few, "").save(tmp_path / "model")
    loaded = TrainedModel.load(tmp_path / "model").for_vocabulary("")
    torch.testing.assert_close(scores_of(loaded, sessions), scores_of(every, sessions))
    lists = served(loaded).lists(examples, 5), scorer_of(every).lists(examples, 5)
    np.testing.assert_allclose(lists[0].scores, lists[1].scores, atol=1e-4)


def test_a_feature_from_a_newer_release_is_named():
    model = TwoStage(
        build_model({"name": "mtaw_plus"}, ITEMS), [], ["price"], 20, {"neighbours": 6}
    )
    model.fit(Examples.from_sessions([[A, B]]))
    with pytest.raises(UserError, match=r"newer mtaw.*price"):
        scorer_of(model)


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
