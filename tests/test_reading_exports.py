"""What analytics tools, warehouses and pandas put into a file."""

import csv
import json
import lzma
import tarfile
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mtaw.data.config import ColumnsConfig
from mtaw.data.reading.log import read_log
from mtaw.errors import UserError
from mtaw.project.overrides import parse_overrides
from mtaw.project.parameters import parse_parameters
from tests.helpers import (
    START,
    dropped,
    events_of,
    log_rows,
    read,
    session_lists,
    sessions_in,
    write_log,
)

SESSIONS = [["101", "102", "101"], ["201", "202"]]
FRAME = pd.DataFrame(log_rows(SESSIONS), columns=["session", "item", "time"])


def sessions(path, **settings):
    return sorted(sessions_in(read(path, **settings)[0])[0])


def write_json(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def write_parquet(path, records):
    pq.write_table(pa.Table.from_struct_array(pa.array(records)), path)
    return path


def test_every_shared_example_gives_its_sessions_or_names_its_cause(shared_data):
    with (shared_data / "exports" / "cases.tsv").open(encoding="utf-8") as file:
        cases = list(csv.reader(file, delimiter="\t"))[1:]
    for name, parameters, right, cause in cases:
        config = parse_parameters(parse_overrides([parameters])).data
        try:
            events, _ = read_log(str(shared_data / "exports" / name), config)
            found = "; ".join(map(" ".join, sorted(sessions_in(events)[0])))
        except UserError as error:
            found = right if cause and cause in str(error) else str(error)
        assert found == right, name


@pytest.mark.parametrize(
    ("clicks", "expected"),
    [
        ("ua0 vx1 ub2 vy3", ["ab", "xy"]),  # two at once
        ("ua0 vx0 vy3", ["a", "xy"]),  # two who start in the same second
        ("ua0 ub1 vx9000 vy9001", ["ab", "xy"]),  # each one's first visit
        ("ua0 vb1 wc2", ["a", "b", "c"]),
        ("-a0 -b1 uc2", ["abc"]),  # one who signs in
        ("ua0 ub1 vc2", ["abc"]),  # and whose anonymous id then gives way to the account's
        ("ua0 vx1 ub2 -z3", ["ab", "x"]),  # z could be either's
    ],
)
def test_a_session_is_one_persons(log, clicks, expected):
    rows = [(7, click[0], click[1], START + int(click[2:])) for click in clicks.split()]
    write_log(log, rows, "session,visitor,item,time")
    assert ["".join(items) for items in sessions(log)] == expected


def test_a_stand_in_is_no_id_but_a_first_id_of_0_is_one(log):
    rows = [
        (-1, "u", "a", START),
        (-1, "u", "b", START + 9000),
        (0, "v", "c", START),
        (0, "", "d", START),
    ]
    assert sessions(write_log(log, rows, "session,visitor,item,time")) == [["a"], ["b"], ["c", "d"]]
    people = [(number, "x", START + place) for number in range(1, 9) for place in range(6)]
    for rows_of_0, is_kept in [(6, True), (30, False)]:
        zeros = [(0, "guest", START + place) for place in range(rows_of_0)]
        write_log(log, people + zeros, "customer_id,item,time")
        assert len(sessions(log)) == 8 + is_kept
        assert len(sessions(log, zero_is_no_id=[])) == 9


def test_session_ids_in_several_shops_need_a_decision(log):
    rows = [(1, "u", "de", "a", START), (1, "", "fr", "b", START + 1)]
    write_log(log, rows, "session,user,shop_id,item,time")
    with pytest.raises(UserError, match=r"data\.columns\.site:shop_id"):
        read(log)
    assert sessions(log, columns=ColumnsConfig(site="shop_id")) == [["a"], ["b"]]
    assert sessions(log, columns=ColumnsConfig(site="")) == [["a", "b"]]


def test_placeholders_are_no_items_and_rows_without_one_are_not_unreadable(log):
    nothing = ["", "NULL", r"\N", "(not set)", "None", "nan", "undefined", "#N/A"]
    items = ["NA", "0", "007"] * 3
    write_log(log, log_rows([nothing + items]))
    assert sessions(log) == [items]
    assert dropped(read(log)[1]) == {"rows with no item": len(nothing)}


@pytest.mark.parametrize("other_day", [["101", "sku-1"], ["1.0", "1.5"], ["007", "7.0"]])
def test_ids_that_pandas_made_floats_are_whole_again_in_their_own_file(tmp_path, other_day):
    write_log(tmp_path / "1.csv", [("a", item, START) for item in other_day])
    floats = {"session_id": [5, 5, None], "item_id": [101, None, 102], "timestamp": START}
    pd.DataFrame(floats)[:2].to_csv(tmp_path / "2.csv", index=False)
    decimals = pa.array([Decimal("101.00"), Decimal("0.00")], pa.decimal128(38, 9))
    pq.write_table(
        pa.table({"session": [6, 6], "item": decimals, "time": [START] * 2}), tmp_path / "3"
    )
    expected = [("a", other_day[0]), ("a", other_day[1]), ("5", "101"), ("6", "101"), ("6", "0")]
    assert [event[:2] for event in events_of(tmp_path)] == expected


def test_columns_that_would_cost_most_rows_stop_the_run_and_name_better_ones(log):
    rows = [("" if n else "u", f"b{n % 3}", "x", START + n) for n in range(10)]
    write_log(log, rows, "user_id,browser_key,item,time")
    with pytest.raises(UserError, match=r"9 of .* no id in 'user_id'.*\['browser_key'\]"):
        read(log)
    assert len(read(log, columns=ColumnsConfig(visitor="user_id"))[0]) == 1
    assert len(read(write_log(log, rows, "user_id,anonymousId,item,time"))[0]) == 10
    with pytest.raises(UserError, match=r"no id in 'item_id'.*\['variant_sku'\]"):
        read(write_log(log, rows, "item_id,variant_sku,session,time"))


@pytest.mark.parametrize(
    ("header", "values", "settings", "expected"),
    [
        ("date,time", "20240313,95950", {"time_format": "%Y%m%d %H%M%S"}, "2024-03-13 09:59:50"),
        (
            "date,time",
            "2024-03-13 10:00,47",
            {"columns": ColumnsConfig(time="date")},
            "2024-03-13 10",
        ),
        ("time", "2024031310", {"time_format": "%Y%m%d%H"}, "2024-03-13 10"),
        ("time", "240313101112", {"time_format": "%y%m%d%H%M%S"}, "2024-03-13 10:11:12"),
        ("time", "24-03-13", {"time_format": "%y-%m-%d"}, "2024-03-13"),
        ("time", "638459355060000000", {"time_format": "dotnet_ticks"}, "2024-03-13 14:05:06"),
        ("time", "13032024", {"time_format": "%d%m%Y"}, "2024-03-13"),
    ],
)
def test_a_doubtful_number_is_no_time_until_the_user_says(log, header, values, settings, expected):
    log.write_text(f"session,item,{header}\ns,x,{values}\n")
    with pytest.raises(UserError, match=r"data\.time_format"):
        read(log)
    assert events_of(log, **settings)[0][2] == pd.Timestamp(expected)


def test_a_narrow_space_before_pm_is_a_space(log):
    log.write_text("session,item,time\ns,x,3/13/2024 2:05\u202fPM\n", "utf-8")
    assert events_of(log)[0][2] == pd.Timestamp("2024-03-13 14:05")


@pytest.mark.parametrize("has_times", [True, False])
@pytest.mark.parametrize("form", ["parquet", "jsonl", "json", "pandas", "numpy", "json in csv"])
def test_a_list_of_items_is_their_clicks_in_any_format(log, form, has_times):
    rows = FRAME.groupby("session", as_index=False).agg(
        {"item": list, "time": list if has_times else "min"}
    )
    if form == "parquet":
        rows.to_parquet(log)
    elif form in ("jsonl", "json"):
        rows.to_json(log, orient="records", lines=form == "jsonl", indent=int(form == "json"))
    else:
        spell = {"pandas": str, "numpy": np.array, "json in csv": json.dumps}[form]
        rows.assign(item=rows["item"].map(spell)).to_csv(log, index=False)
    assert sessions(log) == SESSIONS


@pytest.mark.parametrize(
    "cell",
    [
        *("[11, 12]", "[ 11\n 12]", "[11. 12.]", "['11' '12']", "('11', '12')", "{11,12}", "11|12"),
        *("[np.int64(11), np.int64(12)]", '[\n "11",\n "12"\n]'),
    ],
)
def test_a_list_in_a_cell_is_read_however_it_was_written(log, cell):
    times = str([pd.Timestamp(START + second, unit="s", tz="UTC") for second in (0, 1)])
    pd.DataFrame({"session": [1], "item_ids": cell, "time": times}).to_csv(log)
    assert [(item, time.second) for _, item, time in events_of(log)] == [("11", 20), ("12", 21)]


@pytest.mark.parametrize("cell", ["[0 1 ... 1999]", '[{"item_id": 11}]'])
def test_text_that_is_no_whole_list_of_ids_is_refused(log, cell):
    pd.DataFrame({"session": [1], "item": cell, "time": START}).to_csv(log)
    with pytest.raises(UserError, match="objects, or a shortened list"):
        read(log)


def test_listed_events_keep_their_own_times(log):
    events = [{"session": 1, "item": item, "ts": START - item} for item in (1, 2)]
    assert sessions(write_json(log, [{"timestamp": START, "data": events}])) == [["2", "1"]]


def test_an_id_in_brackets_is_no_list_and_lists_must_match(log):
    ids = ["[new] mug", "[x]", "{550E8400-E29B}", "mug (red)"]
    assert sessions(write_log(log, log_rows([ids]))) == [ids]
    rows = [(1, '"[a 1, b]"', START), (1, "[c]", START + 1)]
    assert sessions(write_log(log, rows)) == [["a 1", "b", "c"]]
    with pytest.raises(UserError, match="differ in length"):
        read(write_json(log, [{"session": 1, "item": [1, 2], "time": [START]}]))


def ga4_event(second, name, *items):
    session = {"key": "ga_session_id", "value": {"string_value": None, "int_value": START}}
    return {
        "event_date": "20231114",
        "event_timestamp": (START + second) * 10**6,
        "event_name": name,
        "event_params": [
            {"key": "page", "value": {"string_value": "/", "int_value": None}},
            session,
        ],
        "user_id": None,
        "user_pseudo_id": "14.17",
        "device": {"web_info": {"browser": "any"}},
        "items": [{"item_id": item, "price": 1.5} for item in items],
    }


@pytest.mark.parametrize("write", [write_json, write_parquet])
def test_only_an_orders_several_items_are_clicks(log, write):
    events = [
        ga4_event(0, "page_view"),
        ga4_event(1, "view_item_list", *"pqrstuvw"),
        ga4_event(2, "view_item", "a"),
        ga4_event(3, "view_item", "x", "y"),
        ga4_event(9000, "purchase", "a", "b"),
    ]
    assert sessions(write(log, events)) == [["a", "a", "b"]]
    assert sessions(log, columns=ColumnsConfig(item="items.item_id")) == [["a", "a", "b"]]
    assert len(read(log, item_lists="clicks")[0]) == 13
    with pytest.raises(UserError, match="Which of them was clicked cannot be told"):
        read(write(log, events[:4]))


def test_the_real_ga4_day_is_refused_for_its_views_and_gives_its_orders(shared_data):
    path = shared_data / "logs" / "ga4_events_20210126.parquet"
    with pytest.raises(UserError, match="events that list several"):
        read(path)
    orders = pd.read_parquet(path, filters=[("event_name", "=", "purchase")])["items"].explode()
    bought = [line["item_id"] for line in orders.dropna() if line["item_id"] != "(not set)"]
    assert [event[1] for event in events_of(path, event_types="purchase")] == bought


def segment_event(second, name, /, **properties):
    event = {"type": "track", "event": name} if name else {"type": "page"}
    moment = pd.Timestamp(START + second, unit="s").isoformat()
    return event | {
        "userId": None,
        "anonymousId": "n",
        "timestamp": moment,
        "properties": properties,
    }


def snowplow_row(second, action, item):
    ids = {"user_id": None, "domain_userid": "u", "domain_sessionid": "s", "product_id": item}
    return ids | {"derived_tstamp": START + second, "ecommerce_action_type": action}


EXPORTS = {
    "ga4": [ga4_event(n, name, item) for n, (name, item) in enumerate(
        [("view_item", "a"), ("remove_from_cart", "x"), ("purchase", "b"), ("view_item", "c")]
    )],
    "snowplow": [snowplow_row(n, *row) for n, row in enumerate(
        [("product_view", "a"), ("list_view", "x"), ("transaction", "b"), ("product_view", "c")]
    )],
    "segment": [
        segment_event(0, None, path="/"),
        segment_event(1, "Product Viewed", product_id="a", name="A", Name="A"),
        segment_event(2, "Product List Viewed", products=[{"product_id": "x"}]),
        segment_event(3, "Order Completed", products=[{"product_id": i, "sku": 1} for i in "bc"]),
    ],
}  # fmt: skip


@pytest.mark.parametrize("preset", EXPORTS)
def test_a_preset_reads_its_tools_export(project, log, preset):
    write_json(log, EXPORTS[preset])
    catalog = project.run(f"data.path:{log}", env=preset, to_nodes=["extract_sessions"])
    assert session_lists(catalog.load("sessions"), catalog.load("items")) == [["a", "b", "c"]]


def test_parquet_may_have_types_that_duckdb_lacks(log):
    session, count = uuid.UUID(int=7), 2
    columns = {
        "session": pa.array([session.bytes] * count, pa.uuid()),
        "item": pa.array([session.bytes] * count, pa.binary(16)),
        "time": [1710324000000.0, 1710324000000.5],
        "price": pa.array([Decimal(1)] * count, pa.decimal256(76, 38)),
        "half": pa.array(np.ones(count, np.float16)),
        "stay": pa.array([1] * count, pa.duration("ns")),
        "tags": pa.array([[("k", 1)]] * count, pa.map_(pa.string(), pa.int8())),
        "nothing": pa.nulls(count),
    }
    pq.write_table(pa.table(columns), log)
    assert events_of(log)[0] == (str(session), str(session), pd.Timestamp("2024-03-13 10:00"))


@pytest.mark.parametrize("folders", ["date=2024-03-13", "year=2024/month=3/day=13"])
@pytest.mark.parametrize("save", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_hive_folders_are_columns(tmp_path, folders, save):
    for kind in ("Product%20View", "search"):
        (folder := tmp_path / folders / f"event={kind}").mkdir(parents=True)
        save(
            pd.DataFrame({"session": ["s"], "item": [kind[0]], "time": ["10:00:05"]}),
            folder / "part",
        )
    expected = [("s", "P", pd.Timestamp("2024-03-13 10:00:05"))]
    assert events_of(tmp_path, event_types="product view") == expected


@pytest.mark.parametrize("pattern", ["", "/*/*.parquet"])
@pytest.mark.parametrize(
    ("kind", "marker"), [("Delta", "_delta_log/0.json"), ("Iceberg", "metadata/v1.metadata.json")]
)
def test_a_table_with_removed_files_is_refused(tmp_path, pattern, kind, marker):
    for file in (tmp_path / marker, tmp_path / "data" / "removed.parquet"):
        file.parent.mkdir()
        FRAME.to_parquet(file)
    with pytest.raises(UserError, match=f"table of {kind}"):
        read(f"{tmp_path}{pattern}")


@pytest.mark.parametrize(("separator", "given"), [("::", "::"), (" ", "space"), ("¦", "¦")])
def test_another_separator_can_be_set(log, separator, given):
    log.write_text(FRAME.to_csv(index=False).replace(",", separator), "utf-8")
    with pytest.raises(UserError, match=r"data\.separator"):
        read(log)
    assert sessions(log, separator=given) == SESSIONS


def test_an_escape_can_be_set(log):
    rows = [('"TV 55\\", black"', *row) for row in log_rows([[*SESSIONS[0], r"\N"], SESSIONS[1]])]
    write_log(log, rows, "title,session,item,time")
    with pytest.raises(UserError, match=r"data\.escape"):
        read(log)
    assert sessions(log, escape="\\") == SESSIONS


def as_tar(path):
    with tarfile.open(path, "w") as archive:
        archive.add(__file__)


@pytest.mark.parametrize(
    ("save", "name"),
    [
        (FRAME.to_feather, "Feather"),
        (FRAME.to_orc, "ORC"),
        (as_tar, "tar archive"),
        (lambda path: path.write_bytes(lzma.compress(b"a,b")), "xz"),
        (lambda path: path.write_text("<!DOCTYPE html><p>Sign in"), "HTML"),
    ],
)
def test_a_format_that_is_not_read_is_named(log, save, name):
    save(log)
    with pytest.raises(UserError, match=f"{name}.* does not read"):
        read(log)


def test_small_files_keep_their_own_lines_times_and_share_of_bad_rows(tmp_path):
    for number in range(30):
        time = "20231114" if number % 10 == 9 else START
        write_log(tmp_path / f"{number}.csv", [(number, "a", time), (number, "b", time), (1, 2)])
    events, account = read(tmp_path)
    rows = events.local().order("row").select("file, line, time // 86400000000000").fetchall()
    assert rows == [(f"{n}.csv", line, START // 86_400) for n in range(30) for line in (2, 3)]
    assert account.removals[0].examples[2].startswith("2.csv, line 4")
    write_log(tmp_path / "17.csv", [(17, "a", "soon")] * 3)
    with pytest.raises(UserError, match=r"3 of the 3 rows read from 17\.csv"):
        read(tmp_path)
