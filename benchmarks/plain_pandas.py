"""The default steps from a CSV log to examples, in plain pandas. A test holds it to mtaw's result.

python -m benchmarks.plain_pandas LOG OUTPUT_FOLDER id|gap
"""

import sys
from pathlib import Path

import pandas as pd


def prepare(log: Path, output: Path, by: str) -> None:
    clicks = filter_and_split(group_into_sessions(read_events(log), by))
    clicks["item_index"], items = pd.factorize(clicks.item_id)
    known = clicks.item_index[clicks.split != "test"].max() + 1
    unknown = {item: known + place for place, item in enumerate(sorted(items[known:]))}
    clicks["item_index"] = clicks.item_id.map(unknown).fillna(clicks.item_index).astype(int)
    clicks["position"] = clicks.groupby("session").cumcount()
    is_move = (clicks.item_index.diff() != 0) & (clicks.event_time != clicks.event_time.shift())
    clicks["is_target"] = (clicks.position > 0) & is_move & clicks.is_in_period
    pd.DataFrame({"item": items[:known]}).to_parquet(output / "vocabulary.parquet")
    for split, rows in clicks.groupby("split"):
        examples = rows[["session", "position", "item_index", "is_target"]]
        examples.to_parquet(output / f"{split}_examples.parquet", index=False)


def read_events(log: Path) -> pd.DataFrame:
    events = pd.read_csv(log, dtype=str, keep_default_na=False, na_values=[""], on_bad_lines="skip")
    for column in events:
        events[column] = events[column].str.strip()
    events["event_time"] = pd.to_datetime(events.event_time, utc=True, errors="coerce")
    events = events.dropna(subset=["event_time", "item_id"])
    from_the_middle = (events.event_time - events.event_time.median()).abs()
    return events[from_the_middle < pd.Timedelta(days=5 * 365)].drop_duplicates()


def group_into_sessions(events: pd.DataFrame, by: str) -> pd.DataFrame:
    key = "session_id" if by == "id" else "user_id"
    clicks = events.reset_index(names="row").sort_values([key, "event_time"], kind="stable")
    starts = clicks[key] != clicks[key].shift()
    if by == "gap":
        starts |= clicks.event_time.diff() > pd.Timedelta(minutes=30)
    clicks["session"] = starts.cumsum()
    clicks["date"] = clicks.groupby("session").event_time.transform("max")
    clicks["first_row"] = clicks.groupby("session").row.transform("min")
    return clicks[["session", "date", "first_row", "item_id", "event_time"]]


def filter_and_split(clicks: pd.DataFrame) -> pd.DataFrame:
    clicks = clicks[clicks.groupby("session").session.transform("size").between(2, 10_000)]
    dates = clicks.groupby("session").date.first().sort_values()
    cut = dates.iloc[-(len(dates) // 10) - 1]
    clicks["is_test"] = clicks.date > cut

    clicks = clicks.sort_values(["date", "first_row"], kind="stable")
    clicks["session"] = pd.factorize(clicks.session)[0]
    before_test = clicks.session[~clicks.is_test]
    share = min(max(30_000 / len(before_test), 0.05), 0.25)
    clicks["split"] = "train"
    clicks.loc[
        clicks.session >= before_test.iloc[-int(share * len(before_test) + 1e-9) - 1], "split"
    ] = "validation"
    clicks.loc[clicks.is_test, "split"] = "test"
    trained_until = clicks.date[clicks.split == "train"].max()
    clicks["is_in_period"] = (clicks.split == "train") | (clicks.event_time >= trained_until)
    clicks["is_in_period"] &= ~clicks.is_test | (clicks.event_time > cut)
    return clicks


if __name__ == "__main__":
    prepare(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
