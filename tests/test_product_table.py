"""Reading a product table, and filtering it with `where`."""

import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mtaw import UserError
from mtaw.data.catalogue import Catalogue
from mtaw.data.config import AttributesConfig, ColumnsConfig, DataConfig
from mtaw.data.reading.amounts import as_numbers
from mtaw.data.reading.catalogue import NO_ID, REPEATED, read_catalogue
from mtaw.data.reading.frames import log_location
from mtaw.data.where import matches
from tests.helpers import dropped

COLUMNS = ["id", "title", "category", "brand", "tags", "price", "in_stock"]
ROWS = [
    ["007", "Trail Tent, green", "Outdoor/Tents/", "7", "light|two", "$1,299.00", "yes"],
    ["7", "Café Kettle", "Kitchen/Kettles/Steel/", "12", "steel", "24.50", "Out of stock"],
    ["NA", "Tent Pegs", "Outdoor/", "", "", "", ""],
]
FRAME = pd.DataFrame(ROWS, columns=COLUMNS)
EXPECTED = {
    "item": ["007", "7", "NA"],
    "title": ["Trail Tent, green", "Café Kettle", "Tent Pegs"],
    "category": [["Outdoor", "Tents"], ["Kitchen", "Kettles", "Steel"], ["Outdoor"]],
    "brand": ["7", "12", None],
    "tags": [["light", "two"], ["steel"], None],
    "price": [1299.0, 24.5, None],
    "in_stock": [True, False, None],
}
KINDS = {"title": "text", "category": "path", "brand": "category", "tags": "tags"}
KINDS |= {"price": "number"}
NATIVE = pd.DataFrame(EXPECTED).rename(columns={"item": "id"}).assign(brand=[7, 12, None])
CSV = FRAME.to_csv(index=False)
WRITERS = {
    "a.csv": lambda path: FRAME.to_csv(path),
    "a.tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "title.csv": lambda path: path.write_text(f"Product\n\n{CSV},,,,,,\n", "utf-8"),
    "cut.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.strip().encode())),
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "a.parquet": lambda path: NATIVE.to_parquet(path),
    "lists.csv": lambda path: NATIVE.to_csv(path, index=False),
    "a.jsonl": lambda path: NATIVE.to_json(path, orient="records", lines=True),
    "a.json": lambda path: path.write_text(
        json.dumps({"products": [r | {"variants": [{"id": 1}]} for r in FRAME.to_dict("records")]})
    ),
    "variants.json": lambda path: path.write_text(
        json.dumps([r | {"variants": [{"id": 1}, {"id": 2}]} for r in FRAME.to_dict("records")])
    ),
    "frame": lambda path: log_location(NATIVE.set_index("id"), path),
}


@pytest.fixture
def read(tmp_path):
    def read_text(text, like=None, /, **attributes):
        (path := tmp_path / "products.csv").write_text(text, "utf-8")
        config = DataConfig(attributes=AttributesConfig(**attributes))
        return read_catalogue(str(path), config, like)

    return read_text


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table_whatever_the_logs_settings(tmp_path, name):
    WRITERS[name](tmp_path / name)
    columns = ColumnsConfig(item="Artikel", time="Zeit")
    of_log = DataConfig(columns=columns, separator="::", encoding="cp1252", column_names=[*"abc"])
    catalogue, account = read_catalogue(str(tmp_path / name), of_log)
    assert catalogue.table.to_pydict() == EXPECTED
    assert (catalogue.kinds, catalogue.title_column, dropped(account)) == (KINDS, "title", {})
    catalogue.save(tmp_path / "saved")
    assert Catalogue.load(tmp_path / "saved") == catalogue


def test_a_table_saved_as_the_log_is_or_in_an_encoding_of_its_own(tmp_path):
    (path := tmp_path / "a.dat").write_text("Artikel::name\n1::Café\n", "cp1252")
    settings = {"columns": ColumnsConfig(item="artikel"), "separator": "::"}
    for more in ({"encoding": "cp1252"}, {"attributes": AttributesConfig(encoding="cp1252")}):
        table = read_catalogue(str(path), DataConfig(**settings, **more))[0].table
        assert table.to_pylist() == [{"item": "1", "name": "Café"}]
    with pytest.raises(UserError, match=r"data\.attributes\.encoding"):
        read_catalogue(str(path), DataConfig(**settings))


def test_every_row_is_accounted_for_and_the_last_of_an_id_wins(tmp_path):
    (tmp_path / "1.csv").write_text("sku,Brand\n101.0,a\n,b\nnull,c\n1,2,3\n5.0,d\n")
    (tmp_path / "2.csv").write_text("brand;product_id\ne;101\nf;2.1E+18\n")
    catalogue, account = read_catalogue(str(tmp_path), DataConfig())
    assert catalogue.table.to_pydict() == {"item": ["101", "5"], "Brand": ["e", "d"]}
    assert (account.left, sum(dropped(account).values()), dropped(account)[NO_ID]) == (2, 5, 2)
    assert (account.removals[-1].reason, account.removals[-1].examples) == (
        REPEATED,
        ["1.csv, line 2: '101'"],
    )


def test_a_description_may_span_lines_but_a_stray_quote_is_refused(read):
    text = 'id,description,price\n1,"Soft, warm\nand light, too",5\n'
    assert read(text)[0].table["description"].to_pylist() == ["Soft, warm\nand light, too"]
    with pytest.raises(UserError, match="quotation mark in line 2"):
        read('id,title,price\n1,"Tent,5\n2,Peg,6\n3,Pole 5",7\n')


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("id,title\n", {}, "is empty"),
        ("code,title\n1,a\n", {}, "data.attributes.item"),
        ("id,title\n1,a\n", {"item": "code"}, "no column for: item 'code'"),
        ("id,title\n1,a\n", {"tags": "tag"}, "no attribute 'tag'"),
        ("id,title\n1,a\n", {"tags": "title", "text": "title"}, "two keys"),
        ("id,in_stock\n1,perhaps\n", {}, "perhaps"),
        ("id\n1\n" + "2.1E+18\n" * 3, {}, "rounded"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(read, text, settings, cause):
    with pytest.raises(UserError, match=cause):
        read(text, **settings)


@pytest.mark.parametrize(
    ("name", "value", "kind"),
    [
        ("category", lambda n: n, "category"),
        ("categoryId", lambda n: n % 7, "category"),
        ("shelf", lambda n: 2144415921169498184 + n % 3, "category"),
        ("material", lambda n: ["pure new wool", "oak"][n % 2], "category"),
        ("category", lambda n: ["Audio/Video", "Books", "Toys", "Pets"][n % 4], "category"),
        ("category_code", lambda n: f"computers.part_{n % 3}", "path"),
        ("Warengruppe", lambda n: f"Haus > Bad {n % 3}", "path"),
        ("genres", lambda n: f"drama, g{n % 3}", "tags"),
        ("Price (EUR)", lambda n: n, "number"),
        ("year", lambda n: 2000 + n % 9, "number"),
        ("Bezeichnung", lambda n: f"Zelt Modell {n}", "text"),
        ("item", lambda n: f"Tent{n}", "text"),
        ("picture", lambda n: f"https://shop.example/{n % 3}.jpg", None),
        ("launched", lambda n: f"2024-01-0{n % 9 + 1}", None),
        ("ref", lambda n: f"AB-{n}", None),
        ("ref", lambda n: 4006381333931 + n, None),
        ("inventory_quantity", lambda n: n % 5, None),
        ("units_sold", lambda n: n % 5, None),
        ("currency", lambda n: "EUR", None),
        ("note", lambda n: "", None),
    ],
)
def test_kinds_are_inferred(read, name, value, kind):
    catalogue, _ = read(f"id,{name}\n" + "".join(f'{n},"{value(n)}"\n' for n in range(40)))
    assert list(catalogue.kinds.values()) == ([kind] if kind else [])
    assert catalogue.table.num_columns == 2


def test_parameters_override_the_kinds(read):
    catalogue, account = read(CSV, numbers="Brand", categories=["category"], ignore="PRICE")
    assert catalogue.table["brand"].to_pylist() == [7, 12, None]
    assert (catalogue.kinds["category"], "price" in catalogue.table.schema.names) == (
        "category",
        False,
    )
    assert "numbers: brand" in account.notes[-1]


@pytest.mark.parametrize(
    "style", ["{:.2f}", "${:,.2f}", "{:,.2f} USD", "R$ {:,.2f}", "{:,.2f}\xa0€", "€{:,.0f}"]
)
@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_prices_come_back_however_they_are_written(style, marks):
    prices = np.random.default_rng(0).lognormal(6, 3, 200).round(2 if ".2f" in style else 0)
    written = [style.format(price).translate(str.maketrans(",.", marks)) for price in prices]
    assert as_numbers(pa.array(written))[0].to_pylist() == prices.tolist()


def test_a_guessed_mark_and_values_that_are_no_number_are_told(read):
    catalogue, account = read('id,price\n1,"1,299"\n2,5\n3,on request\n')
    assert catalogue.table["price"].to_pylist() == [1299, 5, None]
    assert "'1,299' is read as 1299" in account.notes[1]
    assert "on request" in account.notes[2]


@pytest.mark.parametrize(
    "column",
    [
        "In stock?,1,0",
        "available,TRUE,FALSE",
        "availability,https://schema.org/InStock,out_of_stock",
        "sold_out,no,yes",
        "Stock,12,0",
    ],
)
def test_stock_in_its_usual_spellings(read, column):
    catalogue, _ = read("id,{}\na,{}\nb,{}\nc,\n".format(*column.split(",")))
    assert (catalogue.in_stock().tolist(), catalogue.kinds) == ([True, False, True], {})


def test_a_changed_table_takes_the_models_columns_and_kinds(read):
    trained, _ = read(CSV.replace("id,", "code,", 1), item="code")
    text = "code,PRICE,Category,tags,size\nnew,5,Outdoor,a,M\n"
    changed, account = read(text, trained)
    assert changed.kinds == trained.kinds
    assert all(changed.table[name].type == trained.table[name].type for name in KINDS)
    assert changed.table.to_pylist() == [
        {"item": "new", "price": 5, "category": ["Outdoor"], "tags": ["a"], "size": "M"}
        | {"title": None, "brand": None}
    ]
    assert "['title', 'brand']" in account.notes[1]
    only_stock, _ = read("id,stock\n7,0\n", trained)
    assert all(only_stock.table[name].type == trained.table[name].type for name in KINDS)
    assert (only_stock.in_stock().tolist(), only_stock.title_column) == ([False], "title")


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ({}, "007 7 NA"),
        ({"Brand": 7}, "007"),
        ({"brand": ["12", 7.0]}, "007 7"),
        ({"brand": []}, ""),
        ({"price": "24.5"}, "7"),
        ({"price": {"min": 24.5}}, "007 7"),
        ({"price": {"min": None, "max": 24.5}}, "7"),
        ({"tags": ["two", "steel"]}, "007 7"),
        ({"category": "Outdoor"}, "007 NA"),
        ({"category": "Kettles"}, "7"),
        ({"category": ["Kitchen/Kettles", "Outdoor/Tents/"]}, "007 7"),
        ({"category": "Kettles/Steel"}, ""),
        ({"category": "Outdoor", "tags": "light"}, "007"),
        ({"in_stock": True}, "007 NA"),
        ({"in_stock": "false"}, "7"),
    ],
)
def test_where(read, where, items):
    catalogue, _ = read(CSV)
    assert np.array(catalogue.item_ids)[matches(catalogue, where)].tolist() == items.split()


@pytest.mark.parametrize(
    "where",
    [
        "brand",
        {"colour": "red"},
        {"brand": None},
        {"brand": [["a"]]},
        {"brand": {"min": 1}},
        {"price": "cheap"},
        {"price": 10**400},
        {"price": {}},
        {"price": {"from": 1}},
        {"price": {"min": 2, "max": 1}},
        {"price": {"min": float("nan")}},
        {"in_stock": "perhaps"},
    ],
)
def test_a_bad_where_names_the_attributes(read, where):
    with pytest.raises(UserError, match="item, title, category, brand"):
        matches(read(CSV)[0], where)


def test_where_needs_a_table():
    with pytest.raises(UserError, match="needs a product table"):
        matches(Catalogue(), {"brand": "a"})
