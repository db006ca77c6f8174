"""What a model makes of the product table, and the methods that use it."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import mtaw
from mtaw import Recommender, UserError
from mtaw.arrays import read_arrays
from mtaw.data.products import Products
from mtaw.data.vocabulary import vocabulary_digest
from mtaw.inference.stages import weights_of
from mtaw.reranking.alike import Alike
from tests.helpers import START, assert_lists_were_evaluated, items_of, update, write_log

SHELVES, PER_SHELF = 40, 12  # the last product of each shelf has no click
TABLE = pd.DataFrame(
    {
        "sku": f"p{shelf}-{n}",
        "title": f"Thing{shelf} model {n}",
        "brand": f"b{n % 4}",
        "price": n + 1,
    }
    for shelf in range(SHELVES)
    for n in range(PER_SHELF)
)
SMALL = "model.name:mtaw_plus,model.dimension:32,training.epochs:6"


def shelf_rows(seed, sessions, first=0, per_shelf=PER_SHELF - 1):
    """Each session stays on one shelf."""
    random = np.random.default_rng(seed)
    return [
        (f"s{number}", f"p{shelf}-{n}", START + 300 * number + 7 * place)
        for number, shelf in enumerate(random.integers(SHELVES, size=sessions), first)
        for place, n in enumerate(random.choice(per_shelf, 4, replace=False))
    ]


def frame(rows):
    return pd.DataFrame(rows, columns=["session_id", "item_id", "timestamp"])


def shelves(items):
    return {item.split("-")[0] for item in items}


@pytest.fixture(scope="module")
def trained():
    params = dict(pair.split(":") for pair in SMALL.split(","))
    return mtaw.train(frame(shelf_rows(0, 1500)), TABLE, params)


@pytest.fixture
def shop(trained):
    return Recommender.load(trained.folder.path)


def test_a_product_with_no_click_is_recommended_is_context_and_has_neighbours(shop):
    lists = shop.recommend([[f"p{shelf}-0", f"p{shelf}-1"] for shelf in range(SHELVES)])
    assert np.mean([f"p{n}-11" in items_of(pairs) for n, pairs in enumerate(lists)]) > 0.9
    (after_cold,) = shop.recommend([["p3-11"]], k=8)
    assert (after_cold.unknown_items, after_cold.is_fallback) == (["p3-11"], False)
    for pairs in (after_cold, shop.similar("p3-11", 8), shop.similar("p3-1", 8)):
        assert (len(pairs), shelves(items_of(pairs))) == (8, {"p3"})
    assert "p3-1" not in items_of(shop.similar("p3-1"))
    assert shop.similar("?").is_fallback


def test_an_evaluation_reports_the_cold_targets_and_the_products_shown(shop, tmp_path):
    later = frame(shelf_rows(1, 200, first=2000, per_shelf=PER_SHELF))
    metrics = shop.evaluate(later, report=tmp_path / "report.html")
    cold, shown = metrics["test_by_target"]["mtaw_plus"]["cold"], metrics["catalogue_shown"]
    assert cold["examples"] == later.groupby("session_id").tail(3).item_id.str.endswith("-11").sum()
    assert cold["P@20"] > 80
    assert (shown["products"], shown["cold_products"]) == (len(TABLE), SHELVES)
    assert f"show {shown['shown']} of the\n480 products" in (tmp_path / "report.html").read_text()


def test_no_list_of_an_evaluation_holds_a_product_that_is_out_of_stock(shop):
    shop.set_catalogue(TABLE.assign(in_stock=TABLE["sku"].str.endswith("-11")))
    metrics = shop.evaluate(frame(shelf_rows(1, 200, first=2000)))
    assert "live_rule" in metrics["test_live"]
    for figures in (*metrics["test"].values(), *metrics["test_live"].values()):
        assert figures["P@20"] == 0


def test_the_most_alike_products_are_candidates_however_few_their_clicks(shop):
    products = Products.of(shop.item_ids, shop.catalogue)
    ids, allowed = np.array(products.ids), np.array(products.ids) != "p3-7"
    current = np.array([products.ids.index("p3-3"), len(ids)])
    known, unknown = Alike(products, np.ones(len(shop.item_ids)))(current, 5, allowed)
    cosines = (products.tf_idf @ products.tf_idf[current[:1]].toarray()[0]) * allowed
    assert cosines[known] == pytest.approx(np.sort(cosines)[::-1][1:6])
    assert not {"p3-3", "p3-7"} & {*ids[known]}
    assert set(unknown) == {-1}


def test_a_changed_table_takes_effect_with_no_training(shop, tmp_path):
    session = ["p3-11", "p3-0", "p3-1"]
    shop.observe([{"session": "s", "item": "p3-2"}])
    changed = pd.concat([TABLE, TABLE[TABLE.sku == "p3-5"].assign(sku="p3-new")])
    changed = changed[~changed.sku.isin(["p3-2", "p3-11"])]
    shop.set_catalogue(changed.assign(in_stock=changed.sku != "p3-3", price=changed.price * 1.1))
    listed = items_of(shop.recommend([session])[0])
    assert "p3-new" in listed
    assert {"p3-2", "p3-3", "p3-11"}.isdisjoint([*listed, *items_of(shop.recommend([[]], 999)[0])])
    assert len(shop.session("s")) == 1
    shop.save(tmp_path / "saved")
    for copy in (Recommender.load(tmp_path / "saved"), pickle.loads(pickle.dumps(shop))):
        assert "p3-new" in items_of(copy.recommend([["p3-0"]])[0])
    with pytest.raises(UserError, match="none of the model's items"):
        shop.set_catalogue(TABLE.assign(sku="other-" + TABLE.sku))
    assert items_of(shop.recommend([session])[0]) == listed


def test_a_table_of_stock_alone_keeps_the_other_attributes(shop):
    before = shop.recommend([["p3-11"]], where={"brand": "b1"})
    shop.set_catalogue(TABLE[["sku"]].assign(stock=3))
    assert shop.recommend([["p3-11"]], where={"brand": "b1"}) == before
    assert shop.titles(["p3-1", "?"]) == {"p3-1": "Thing3 model 1"}
    assert shop.search("MODEL 11 thing39", 5) == ["p39-11"]


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ({"brand": "b1"}, "brand == 'b1'"),
        ({"Brand": ["b1", "b3"], "price": {"min": 9}}, "brand in ('b1', 'b3') and price >= 9"),
        ({"price": 12}, "price == 12"),  # the cold products alone
        ({"brand": "none"}, "price < 0"),
    ],
)
def test_where_comes_before_the_shortlist(shop, where, query):
    left = set(TABLE.query(query).sku)
    lists = shop.recommend([["?", "p3-0"], ["?", "!"], []], 30, where=where)
    for pairs in (*lists, shop.similar("p3-0", 30, where=where)):
        assert len(left.intersection(items_of(pairs))) == len(pairs) == min(30, len(left))


@pytest.mark.parametrize(("k", "most"), [(20, 2), (20, 5), (200, 45)])
def test_a_cap_keeps_each_brands_best_and_still_fills_the_list(shop, k, most):
    brands = dict(zip(TABLE.sku, TABLE.brand, strict=True))
    plain, capped = (shop.recommend([["p3-0"]], k, at_most=cap)[0] for cap in ({}, {"brand": most}))
    assert Counter(map(brands.get, items_of(capped))) == dict.fromkeys(TABLE.brand, most)
    assert items_of(capped)[:2] == items_of(plain)[:2]
    assert [score for _, score in capped] == sorted((score for _, score in capped), reverse=True)


def test_a_cap_looks_beyond_a_shortlist_of_one_brand(shop):
    shop.set_catalogue(TABLE.assign(brand=["rare", *["usual"] * (len(TABLE) - 1)]))
    lists = shop.recommend([[f"p{shelf}-1"] for shelf in range(1, 9)], at_most={"brand": 2})
    assert [items_of(pairs)[2:] for pairs in lists] == [["p0-0"]] * 8


def test_rerank_returns_every_item_that_it_was_given(shop):
    shop.set_catalogue(TABLE.assign(in_stock=TABLE.sku != "p3-2"))
    pairs = shop.rerank(["p3-0"], ["?", "p9-1", "p3-0", "p3-2", "p9-1"])
    assert (items_of(pairs), pairs.unknown_items) == (["p3-2", "p9-1", "?", "p3-0"], ["?"])
    assert sorted(items_of(shop.rerank([], TABLE.sku))) == sorted(TABLE.sku)
    assert shop.rerank(["p3-0"], []) == []


def test_reasons_name_the_plainest_evidence(recommender):
    table = recommender.catalogue.table.to_pandas().set_index("item")
    cold = min(set(table.index) - set(recommender.item_ids))
    alike = next(
        i for i in recommender.item_ids if list(table.category[i]) == list(table.category[cold])
    )
    recommender.observe({"session": n, "item": item} for n in range(9) for item in ("x", "y"))
    assert recommender.reasons(["x", alike], ["x", "y", cold, "?"]) == [
        {"kind": "in_session"},
        {"kind": "viewed_together", "item": "x"},
        {"kind": "same_category", "value": " / ".join(table.category[cold])},
        None,
    ]
    assert recommender.reasons([], ["y"]) == [{"kind": "trending"}]


def test_a_model_that_learnt_no_attributes_filters_by_them_and_finds_their_like():
    rules = mtaw.train(frame(shelf_rows(0, 300)), TABLE, {"model.name": "sequential_rules"})
    assert {item[-2:] for item in items_of(rules.recommend([["p3-0"]], where={"price": 2})[0])} == {
        "-1"
    }
    assert items_of(rules.similar("p3-11", 1, where={"price": {"max": 11}})) == ["p3-7"]


def test_a_history_is_learnt_from_and_is_passed_in_python_and_in_batch(project, log):
    random, rows = np.random.default_rng(0), []
    for visitor, favourite in enumerate(random.integers(300, size=900)):
        for visit in range(3):
            start, session = START + 100 * visitor + 3000 * visit, f"{visitor}-{visit}"
            rows += [(session, random.integers(300), start, visitor)]
            rows += [(session, favourite, start + 7, visitor)]
    header = "session_id,item_id,timestamp,visitor_id"
    catalog = project.run(SMALL, "training.epochs:2", f"data.path:{write_log(log, rows, header)}")
    assert catalog.load("metrics")["test"]["mtaw_plus"]["P@20"] > 60
    (pairs,) = catalog.load("recommender").recommend([[1]], k=3, histories=[[5, 77]])
    assert "77" in items_of(pairs)
    visits = [("a", 5, START, "v"), ("a", 77, START + 5, "v"), ("b", 1, START + 9000, "v")]
    settings = f"data.path:{write_log(log, visits, header)},recommend.k:3"
    lists = pd.read_parquet(
        project.run(settings, pipeline_names=["recommend"]).load("recommendations")
    )
    assert lists["items"][1].tolist() == items_of(pairs)


def test_4_its_folder_serves_what_was_tested_in_python_and_in_batch(project, log, tmp_path):
    TABLE.to_csv(table := tmp_path / "products.csv", index=False)
    test = write_log(tmp_path / "later.csv", shelf_rows(1, 60, 900, PER_SHELF + 1))
    settings = f"data.path:{write_log(log, shelf_rows(0, 700))},data.test_path:{test}"
    assert_lists_were_evaluated(
        project.run(SMALL, "training.epochs:2", settings, f"data.catalogue:{table}")
    )
    TABLE.assign(in_stock=TABLE.price > 2).to_csv(table, index=False)
    settings = f"data.path:{test},data.catalogue:{table},recommend.where.brand:b0"
    lists = pd.read_parquet(
        project.run(settings, pipeline_names=["recommend"]).load("recommendations")
    )
    assert {item.split("-")[1] for items in lists["items"] for item in items} == {"4", "8"}


def test_an_update_keeps_the_table_learns_new_items_and_refits_the_ranker(project, log, tmp_path):
    TABLE.to_csv(table := tmp_path / "products.csv", index=False)
    project.run(SMALL, f"data.path:{write_log(log, shelf_rows(0, 900))},data.catalogue:{table}")
    old = read_arrays(project.latest / "model.safetensors")[0]
    catalog = update(project, shelf_rows(1, 300, 900, PER_SHELF + 1))
    new = weights_of(
        catalog.load("model").for_vocabulary(vocabulary_digest(catalog.load("vocabulary")))
    )
    assert new["ranker.example_count"] > old["ranker.example_count"] + 500
    assert not np.array_equal(new["ranker.correction"], old["ranker.correction"])
    listed = items_of(catalog.load("recommender").recommend([["p3-0"]], k=100)[0])
    assert "p3-11" in listed
    assert any(item.endswith("-12") for item in listed)  # the table is older than these


def test_attributes_in_the_logs_rows_serve_no_item_that_training_lacks():
    log = frame([*shelf_rows(0, 900), *shelf_rows(1, 90, 900, PER_SHELF)])
    log["category"] = log.item_id.str.split("-").str[0]
    shop = mtaw.train(
        log, params={"model.name": "mtaw_plus", "model.dimension": 16, "training.epochs": 2}
    )
    assert shop.metrics["test_by_target"]["mtaw_plus"]["cold"]["P@20"] == 0
    assert shelves(items_of(shop.recommend([["p1-0"]], where={"category": "p3"})[0])) == {"p3"}
