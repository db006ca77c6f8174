"""Approximate retrieval."""

import numpy as np
import pytest
import torch

from mtaw import Recommender
from mtaw.data.examples import Examples
from mtaw.inference import neighbours
from mtaw.inference.filters import Filter
from mtaw.inference.neighbours import NeighbourSearch
from mtaw.inference.placing import is_approximate
from mtaw.models.registry import build_model
from tests.helpers import items_of, prefixes_of, random_sessions

ITEMS = 20_000
RANDOM = np.random.default_rng(0)
GROUPS = np.arange(ITEMS) // 50
TABLE = np.float32(RANDOM.normal(size=(400, 24))[GROUPS] + 0.6 * RANDOM.normal(size=(ITEMS, 24)))
UNITS = TABLE / np.linalg.norm(TABLE, axis=1, keepdims=True)
SESSIONS, LOG_PRIOR = 11 * UNITS[::500], np.float32(-3 * (np.arange(ITEMS) % 2))
LOGITS = SESSIONS @ UNITS.T + LOG_PRIOR


@pytest.fixture(scope="module")
def search():
    return NeighbourSearch.build(TABLE, LOG_PRIOR)


@pytest.mark.parametrize(
    "mask",
    [
        GROUPS >= 0,
        np.arange(ITEMS) % 1000 == 3,
        np.arange(ITEMS) % 50 == 0,
        GROUPS > 390,
        GROUPS < 0,
    ],
)
def test_a_filter_of_any_size_leaves_k_items_and_nearly_the_best(search, mask, monkeypatch):
    monkeypatch.setattr(neighbours, "SCANNED_ITEMS", 5000)
    items, logits = search(SESSIONS, 50, Filter(mask, ITEMS))
    assert items.shape == (len(SESSIONS), min(50, mask.sum()))
    assert mask[items].all()
    np.testing.assert_allclose(logits, np.take_along_axis(LOGITS, items, axis=1), atol=1e-4)
    best = np.argsort(-np.where(mask, LOGITS, -np.inf))[:, : min(10, mask.sum())]
    assert (best[..., None] == items[:, None]).sum() >= 0.95 * best.size


def test_the_softmaxs_sum_is_estimated(search):
    logits = search(SESSIONS, 100, Filter(np.ones(1, bool), ITEMS))[1]
    errors = search.log_total(SESSIONS, logits)[:, 0] - np.log(np.exp(LOGITS).sum(axis=1))
    assert np.abs(errors).max() < 0.7


@pytest.mark.parametrize("name", ["mtaw", "mtaw_plus"])
@torch.no_grad()
def test_a_pool_gets_the_scores_that_the_whole_catalogue_gives_it(name):
    model = build_model({"name": name}, 30).eval()
    prefixes = prefixes_of(Examples.from_sessions(random_sessions(0, 9, 30)), model.window)
    sessions, scores = model.session_vectors(prefixes), model.score(prefixes)
    log_total = (sessions @ model.item_vectors().T).logsumexp(dim=1, keepdim=True)
    pool = torch.randint(30, (len(sessions), 12), generator=torch.Generator().manual_seed(0))
    found = model.decode_pool(prefixes, sessions, pool, log_total)
    torch.testing.assert_close(found, scores.gather(1, pool), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("parts", "most_exact"), [({}, 100_000), ({"ranker": {}}, 30_000)])
def test_it_starts_above_the_size_that_the_docs_state(parts, most_exact):
    small, large = ({"fallback": np.zeros(most_exact + extra)} for extra in (0, 1))
    assert not is_approximate(parts | {"retrieval": "auto"}, small)
    assert is_approximate(parts | {"retrieval": "auto"}, large)
    assert not is_approximate(parts, large)  # as format 1 describes its models


@pytest.mark.parametrize("name", ["mtaw", "mtaw_plus"])
def test_a_run_measures_it_and_its_folder_serves_with_it(project, name):
    settings = "data.simulation.items:900,model.dimension:32,training.epochs:2"
    catalog = project.run(settings, f"model.name:{name},model.retrieval:approximate")
    retrieval, served = catalog.load("metrics")["retrieval"], catalog.load("recommender")
    assert retrieval["overlap@20"] > 90
    assert retrieval["P@20"] == pytest.approx(retrieval["exact_P@20"], abs=1.5)
    assert "Retrieval is approximate" in catalog.load("report")
    assert "neighbours.faiss" in served.manifest["checksums"]

    ids, shared = served.item_ids, Recommender.load(project.latest, shared=True)
    sessions = [ids[:1], ids[5:300], ["?", "!"], []]
    options = {"k": 300, "exclude_seen": True}
    lists = served.recommend(sessions, **options)
    assert shared.recommend(sessions, **options) == lists
    for session, pairs in zip(sessions, lists, strict=True):
        assert len(set(items_of(pairs)) - set(session)) == 300
        (alone,) = served.recommend([session], **options)
        assert dict(alone[:20]) == pytest.approx(dict(pairs[:20]), abs=1e-4)
    assert set(items_of(served.recommend([ids[:2]], allow=ids[40:47])[0])) == set(ids[40:47])
    assert served.recommend([ids[:2]], allow=[]) == [[]]
    neighbours_before = served.similar(ids[0])
    served.set_catalogue(served.catalogue.table)
    assert served.similar(ids[0]) == neighbours_before
