"""Where a run's catalogue comes from: a table, the log's own rows, or the simulator."""

import json
from functools import partial

import fsspec
import pandas as pd
import pytest

from mtaw import UserError
from mtaw.data.config import AttributesConfig, DataConfig, SimulationConfig
from mtaw.data.simulation import simulate_shop
from mtaw.pipelines.ingestion import nodes
from mtaw.project.inheritance import inherit, preparation_of
from mtaw.project.parameters import parse_parameters
from tests.helpers import CLEAN, START, TINY_LOG, shop_rows, write_log, write_split

HEADER = "session_id,item_id,timestamp,brand,price,category,email"
ROWS = [  # not in order of time; `category` is the page's
    ("s", "a", START + 9, "acme", 12, "search", "x@example.com"),
    ("s", "", START, "none", 1, "home", "x@example.com"),
    ("s", "a", START + 1, "acme", 10, "home", "x@example.com"),
    ("s", "b", START + 2, "bolt", 5, "home", "x@example.com"),
    ("s", "a", START + 5, "acme", 11, "home", "x@example.com"),
]


def products_of(path, model=None, **settings):
    config = DataConfig(path=str(path), **settings)
    source = nodes.locate_clicks("", path.parent, config)
    given = "", source, *nodes.read_events(source, config), config
    return nodes.read_changed_products(*given, model) if model else nodes.read_products(*given)


def prices(catalogue):
    return dict(zip(catalogue.item_ids, catalogue.table["price"].to_pylist(), strict=True))


def test_attributes_in_the_log_come_from_each_items_first_and_last_rows(log):
    test = write_log(log.with_name("later.csv"), [("t", "a", START + 99, "z", 9, "", "")], HEADER)
    latest, first, account = products_of(write_log(log, ROWS, HEADER), test_path=str(test))
    assert (prices(first), prices(latest)) == ({"a": 10, "b": 5}, {"a": 12, "b": 5})
    assert latest.table.column_names == ["item", "brand", "price"]
    assert account["kinds"] == first.kinds == {"brand": "category", "price": "number"}
    assert (first.from_log, latest.from_log) == (True, True)
    for off in (AttributesConfig(from_log=False), AttributesConfig(ignore=["brand", "price"])):
        assert not products_of(log, attributes=off)[0]


def test_attributes_in_nested_rows_of_several_files(tmp_path):
    for n in range(3):
        row = {"session": 1, "time": START + n, "device": {"category": f"phone {n}"}}
        row |= {f"key{k}": k for k in range(70)}
        row["items"] = [{"item_id": n, "item_name": f"Tent {n}", "shelf": f"s{n}"}]
        (tmp_path / f"{n}.jsonl").write_text(json.dumps(row) + "\n")
    catalogue = products_of(tmp_path, attributes=AttributesConfig(categories="shelf"))[0]
    assert catalogue.table.to_pylist() == [
        {"item": str(n), "item_name": f"Tent {n}", "shelf": f"s{n}"} for n in range(3)
    ]


def test_a_log_without_attributes_is_read_once(log, monkeypatch):
    monkeypatch.delattr(nodes, "gather_attributes")
    log.write_text(CLEAN, "utf-8")
    latest, first, account = products_of(log)
    assert (len(latest), len(first), account["read"], account["kinds"]) == (0, 0, 0, {})


def test_a_saved_models_catalogue_stays_grows_or_is_replaced(log, tmp_path):
    assert not products_of(write_log(log, ROWS, HEADER), tmp_path)[0]  # the model has none
    products_of(log)[0].save(tmp_path / "catalogue.parquet")
    rows = [("t", "a", START + 50, 13), ("t", "c", START + 51, 7)]
    latest, first, _ = products_of(write_log(log, rows, "session,item,time,Price"), tmp_path)
    assert (prices(first), prices(latest)) == ({"a": 12, "b": 5, "c": 7}, {"a": 13, "b": 5, "c": 7})
    table = write_log(tmp_path / "table.csv", [("b", 6)], "id,price")
    changed = products_of(log, tmp_path, catalogue=str(table))[0]
    assert (prices(changed), changed.kinds, changed.from_log) == ({"b": 6}, latest.kinds, False)
    changed.save(tmp_path / "catalogue.parquet")
    assert products_of(log, tmp_path)[0] == changed


def test_a_table_is_compared_with_the_log(log, tmp_path):
    table = write_log(tmp_path / "table.csv", [("X1", "a"), ("X2", "c"), ("X3", "d")], "sku,ref")
    with pytest.raises(UserError, match=r"\['a', 'b'\].*'sku' has \['X1'.*data.attributes.item"):
        products_of(write_log(log, ROWS, HEADER), catalogue=str(table))
    notes = products_of(log, catalogue=str(table), attributes=AttributesConfig("ref"))[2]["notes"]
    assert "lacks 1 of the log's 2 items, such as ['b']. Of its 3 products, 2 have no" in notes[-1]


def test_a_published_split_takes_a_table_of_its_numbers(tmp_path):
    split = write_split(tmp_path / "split", train=([[1], [2]], [2, 3]), test=([[1]], [2]))
    table = write_log(tmp_path / "table.csv", [(1, 40), (2, 41), (3, 41)], "item_id,category")
    _, first, account = products_of(split, catalogue=str(table))
    assert (first.kinds, "lacks 0" in account["notes"][-1]) == ({"category": "category"}, True)


def test_a_run_resumes_only_with_the_same_table_and_records_no_password(project, log):
    log.write_text(CLEAN, "utf-8")
    run = partial(project.run, f"data.path:{log}", pipeline_names=["ingestion"])
    table = write_log(project.folder / "table.csv", [("007", 5), ("NA", 6)], "id,price")
    project.replace_in_catalog(raw_catalogue={"type": "pandas.CSVDataset", "filepath": str(table)})
    assert prices(run().load("catalogue")) == prices(run().load("catalogue")) == {"007": 5, "NA": 6}
    assert len(project.versions()) == 1
    write_log(table, [("007", 8)], "id,price")
    assert (prices(run().load("first_catalogue")), len(project.versions())) == ({"007": 8}, 2)

    fsspec.filesystem("memory").pipe("/me:hunter2@shop/table.csv", b"id,price\nNA,9\n")
    catalog = run("data.catalogue:memory://me:hunter2@shop/table.csv")
    assert (prices(catalog.load("catalogue")), len(project.versions())) == ({"NA": 9}, 3)
    assert not any(b"hunter2" in f.read_bytes() for f in project.folder.glob("data/**/*.json"))


def test_an_update_inherits_the_attribute_settings():
    trained = parse_parameters({"data": {"attributes": {"ignore": ["cost"], "item": "ref"}}})
    saved = json.loads(json.dumps(preparation_of(trained.data, trained.sessions, trained.prefixes)))
    typed = {"data": {"attributes": {"item": "code"}}}
    inherited = inherit(parse_parameters(typed), saved, typed, strict=True)
    assert inherited.data.attributes == AttributesConfig(item="code", ignore=["cost"])


def test_a_plain_run_has_the_simulated_shops_table(project):
    catalogue = project.run(TINY_LOG, pipeline_names=["ingestion"]).load("catalogue")
    kinds = {"title": "text", "category": "path", "brand": "category", "price": "number"}
    assert (len(catalogue), catalogue.kinds, catalogue.from_log) == (40, kinds, False)


@pytest.mark.parametrize("items", [290, 300])
def test_the_simulated_shop_has_cold_items_and_signal_in_its_attributes(items):
    log, products = simulate_shop(SimulationConfig(items=items))
    first_clicks = log.groupby("item_id").timestamp.min()
    assert (first_clicks > pd.Timestamp("2024-01-25")).sum() > 10
    assert set(log.item_id) < set(products.item_id)
    assert 0 < (~products.in_stock).sum() < items - len(first_clicks)
    assert log.groupby("visitor_id").session_id.nunique().mean() > 2
    assert log.event_type.value_counts().index.tolist() == ["view", "cart", "purchase"]
    brands = log.item_id.map(products.set_index("item_id").brand)
    assert (brands == brands.groupby(log.session_id).shift()).mean() > 0.4


def test_a_batch_of_recommendations_reads_a_changed_table(project, log):
    project.run(f"data.path:{write_log(log, shop_rows(0, 200))}", "model.name:sequential_rules")
    table = write_log(project.folder / "table.csv", [("i1", "no"), ("i2", "yes")], "id,in_stock")
    project.run(f"data.path:{log},data.catalogue:{table}", pipeline_names=["recommend"])
    account = json.loads((project.versions()[-1] / "catalogue_account.json").read_text())
    assert (account["kept"], account["kinds"]) == (2, {})
