"""The presets on logs of their publishers' form, and the real samples against a plain reading."""

import csv
import json
from datetime import UTC, datetime

import pytest

from tests.helpers import (
    START,
    random_sessions,
    read,
    session_lists,
)

SESSIONS = random_sessions(0, count=300, items=20)
HOUR = 3600


def iso(second, form="%Y-%m-%dT%H:%M:%S.000Z"):
    return datetime.fromtimestamp(second, UTC).strftime(form)


# For each preset: the header, a click's line, and the line of an event that is no click.
LOGS = {
    "retailrocket": (
        "timestamp,visitorid,event,itemid,transactionid",
        lambda s, i, t, event="view": f"{t}000,{s % 50},{event},{i},",
        "addtocart",
    ),
    "tmall": ("UserId\tItemId\tSessionId\tTime", lambda s, i, t: f"1\t{i}\t{s}\t{s}.0", None),
    "tmall_user_log": (
        "user_id,item_id,cat_id,seller_id,brand_id,time_stamp,action_type",
        lambda s, i, t, event=0: f"{s},{i},1,1,,{iso(t, '%m%d')},{event}",
        "2",
    ),
    "diginetica": (
        "session_id;user_id;item_id;timeframe;eventdate",
        lambda s, i, t: f"{s};NA;{i};{t - START};{iso(t, '%Y-%m-%d')}",
        None,
    ),
    **dict.fromkeys(
        ["yoochoose", "yoochoose_1_4", "yoochoose_1_64"],
        ("", lambda s, i, t: f"{s},{iso(t)},{i},0", None),
    ),
    "taobao": ("", lambda s, i, t, event="pv": f"{s % 50},{i},1,{event},{t}", "fav"),
    "rees46": (
        "event_time,event_type,product_id,price,user_id,user_session",
        lambda s, i, t, event="view": f"{iso(t, '%Y-%m-%d %H:%M:%S UTC')},{event},{i},1,1,{s}",
        "cart",
    ),
    "otto": (
        "",
        lambda s, i, t, event="clicks": json.dumps(
            {"session": s, "events": [{"aid": i, "ts": 1000 * t, "type": event}]}
        ),
        "carts",
    ),
    "recbole": (
        "user_id:token\titem_id:token\trating:float\ttimestamp:float",
        lambda s, i, t: f"{s % 50}\t{i}\t1.0\t{t}.0",
        None,
    ),
}


@pytest.mark.parametrize("preset", LOGS)
def test_a_preset_finds_the_sessions_in_its_logs_native_form(project, tmp_path, preset):
    header, line, other_event = LOGS[preset]
    lines = [header] if header else []
    for number, items in enumerate(SESSIONS):
        start = START + number * HOUR - START % HOUR
        lines += [line(number, item, start + step) for step, item in enumerate(items)]
        lines += [line(number, 99, start, other_event)] if other_event else []
    (tmp_path / "log").write_text("\n".join(lines) + "\n")
    catalog = project.run(f"data.path:{tmp_path}/log", env=preset, pipeline_names=["augmentation"])
    sessions = session_lists(catalog.load("sessions"), catalog.load("items"))
    assert sorted(sessions) == sorted([*map(str, items)] for items in SESSIONS)


def utc(text):
    moment = datetime.fromisoformat(text.removesuffix(" UTC"))
    return moment.replace(tzinfo=UTC).timestamp()


# The separator, the lines above the rows, the columns of session, visitor, item and time, and
# how to read the time.
SAMPLES = {
    "yoochoose_100k.tsv": ("\t", 1, (0, None, 1, 2), float),
    "yoochoose-clicks.dat": (",", 0, (0, None, 2, 1), utc),
    "retailrocket_sessions.tsv": ("\t", 1, (3, 1, 2, 0), float),
    "tmall_user_log_format1.csv": (",", 1, (None, 0, 1, 5), lambda text: utc(f"2000{text}")),
    "diginetica_camelcase.csv": (";", 1, (0, 1, 2, 4), utc),
    "taobao_by_time.csv": (",", 0, (None, 0, 1, 4), float),
    "rees46_2019-Oct.csv": (",", 1, (8, 7, 2, 0), utc),
    "rees46_duplicates.csv": (",", 1, (8, 7, 2, 0), utc),
    "rees46_null_session.csv": (",", 1, (8, 7, 2, 0), utc),
}


def read_by_default(path):
    events = read(path)[0].local().order("row")
    return events.select("session, visitor, item, time // 1000000").fetchall()


@pytest.mark.parametrize("name", SAMPLES)
def test_a_real_log_is_read_correctly_with_no_setting(shared_data, name):
    separator, above, columns, seconds = SAMPLES[name]
    path = shared_data / "logs" / name
    rows = list(csv.reader(path.read_text().splitlines()[above:], delimiter=separator))
    expected = [
        (
            *(None if c is None or row[c] in ("", "NA") else row[c] for c in columns[:3]),
            round(1000 * seconds(row[columns[3]])),
        )
        for row in (rows[:-1] if name.startswith("taobao") else rows)  # its last line is cut off
    ]
    assert read_by_default(path) == expected


def test_the_real_otto_log_is_read_correctly_with_no_setting(shared_data):
    path = shared_data / "logs" / "otto_train.jsonl"
    assert read_by_default(path) == [
        (str(session["session"]), None, str(event["aid"]), event["ts"])
        for session in map(json.loads, path.read_text().splitlines())
        for event in session["events"]
    ]
