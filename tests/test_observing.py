"""Learning while serving: `observe`, and the live figures of an evaluation."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import mtaw
from mtaw import Recommender, UserError
from mtaw.serving import recommender as module
from tests.helpers import STORED_FOLDER, items_of, log_rows, random_sessions, shop_rows, write_log

LATER = 1_720_000_000.0  # than the simulated log


def events_of(sessions, start=LATER, name="s"):
    return [
        {"session": f"{name}{number}", "item": item, "time": start + 10 * number + 3.1 * place}
        for number, items in enumerate(sessions)
        for place, item in enumerate(items)
    ]


def random_events(recommender, seed, count=400):
    """Overlapping sessions on a few items, some of them new, in the order of time."""
    random, items = np.random.default_rng(seed), [*recommender.item_ids[:12], "new-1", "new-2"]
    pairs = dict.fromkeys(
        zip(random.integers(90, size=count), random.choice(items, count).tolist(), strict=True)
    )
    events = [
        {"session": f"s{session}", "item": item} for session, item in [*pairs, *pairs][:count]
    ]
    return [event | {"time": LATER + place} for place, event in enumerate(events)]


def assert_same(lists, others):
    for pairs, expected in zip(lists, others, strict=True):
        assert dict(pairs) == pytest.approx(dict(expected), abs=1e-4)


def test_a_click_on_an_item_that_nobody_had_seen_counts_in_the_next_list(recommender):
    known = recommender.item_ids[5]
    assert "launch" not in items_of(recommender.recommend([[known]])[0])
    recommender.observe(events_of([[known, "launch"]] * 30))
    after_known, empty, after_new = recommender.recommend([[known], [], ["launch"]])
    assert "launch" in items_of(after_known)[:3]
    assert set(items_of(empty)[:2]) == {known, "launch"}
    assert known in items_of(after_new)
    assert "launch" not in items_of(after_new)
    assert "launch" not in items_of(recommender.recommend([[known]], block=["launch"])[0])


def test_a_model_with_no_live_ranker_follows_the_trends_in_its_fallback_alone():
    recommender = Recommender.load(STORED_FOLDER)
    session = recommender.item_ids[:2]
    recommender.observe(events_of([["launch"]] * 200))
    assert items_of(recommender.recommend([[]])[0])[0] == "launch"
    assert "launch" not in items_of(recommender.recommend([session])[0])


def test_a_session_is_given_as_observed_with_each_event_once_and_in_its_place(recommender):
    a, b, c = ({"session": 7, "item": item} for item in "abc")
    cart = b | {"type": "cart", "time": datetime.fromtimestamp(LATER + 1, UTC)}
    recommender.observe([c | {"id": "e3"}, cart])
    recommender.observe([a | {"time": "2024-07-03T09:46:40Z"}, cart, c | {"id": "e3"}])
    first, second, last = recommender.session("7")
    assert first == {"item": "a", "time": LATER}
    assert second == {"item": "b", "time": LATER + 1, "type": "cart"}
    assert last["time"] == pytest.approx(datetime.now().timestamp(), abs=600)
    assert recommender.session("nobody") == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"session": None}, 'needs a "session"'),
        ({"session": "Undefined"}, 'needs a "session"'),
        ({"item": "null"}, "'null' stands for none"),
        ({"time": 1.7e12}, "not milliseconds"),
    ],
)
def test_a_bad_event_is_explained_and_none_of_its_batch_counts(recommender, change, cause):
    good = {"session": "s", "item": "a"}
    with pytest.raises(UserError, match=f"Event 2 .*{cause}"):
        recommender.observe([good, good | change])
    assert recommender.session("s") == []
    with pytest.raises(UserError, match="must be a list"):
        recommender.observe(pd.DataFrame([good]))


@pytest.mark.parametrize("visitor", [0, "null", "Guest"])
def test_guests_do_not_get_each_others_history(recommender, visitor):
    recommender.observe([event | {"visitor": visitor} for event in events_of([["a"], ["b"]])])
    assert recommender.history("s1") == []


def test_an_event_from_a_wrong_clock_does_not_stay_its_sessions_last(recommender):
    wrong = {"session": "s", "item": "a", "time": "2099-01-01"}
    for event in (wrong, {"session": "s", "item": "b"}, wrong):
        recommender.observe([event])
    assert [event["item"] for event in recommender.session("s")] == ["a", "b"]


@pytest.mark.parametrize("seed", range(3))
def test_3_no_event_after_a_prefixs_last_one_changes_a_score(recommender, seed):
    events = random_events(recommender, seed)
    prefixes, lists = [], []
    for batch in np.array_split(events, 12):
        recommender.observe(batch)
        for prefix in (recommender.session(batch[-1]["session"]), [batch[-1] | {"item": "?"}]):
            prefixes.append(prefix)
            lists += recommender.recommend([prefix])
    assert_same(recommender.recommend(prefixes), lists)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_arrival_and_events_sent_twice_change_nothing(recommender, seed):
    events, other = random_events(recommender, seed), Recommender.load(recommender.folder.path)
    recommender.observe(events)
    for batch in np.array_split(np.random.default_rng(seed).permutation(events * 2), 40):
        other.observe(batch)
    sessions = [recommender.session(f"s{number}") for number in range(30)]
    assert sessions == [other.session(f"s{number}") for number in range(30)]
    assert_same(other.recommend([*sessions, []]), recommender.recommend([*sessions, []]))


def test_neither_a_bot_nor_a_wrong_clock_changes_what_is_trending(recommender):
    recommender.observe(events_of([[f"hit-{number % 25}"] for number in range(300)]))
    before = set(items_of(recommender.recommend([[]], k=25)[0]))
    recommender.observe(events_of([["spam", "eggs"] * 5000], LATER + 5000, "bot"))
    recommender.observe([{"session": "late", "item": "hit-1", "time": "2099-01-01"}])
    assert set(items_of(recommender.recommend([[]], k=25)[0])) == before
    assert len(recommender.session("s0")) == 1


def test_events_that_the_model_has_learnt_are_not_counted_again(recommender, finished_project):
    log = finished_project.catalog().load("events").local().df()
    log = log[log.session.duplicated(keep=False)].assign(time=log.time / 1e9)
    sessions = [[item] for item in recommender.item_ids[:20]]
    before = recommender.recommend(sessions)
    recommender.observe(log[["session", "item", "time"]].to_dict("records"))
    shared = [
        set(items_of(a)) & set(items_of(b))
        for a, b in zip(before, recommender.recommend(sessions), strict=True)
    ]
    index = recommender._shop.scorer.events.index
    assert index.spans["count"][0] < 1.05 * index.learnt  # sessions with no move were not learnt
    assert np.mean(list(map(len, shared))) > 17


def test_the_window_bounds_what_is_kept_whatever_the_batches(recommender, monkeypatch):
    monkeypatch.setattr(module, "MAX_OBSERVED_EVENTS", 100)
    events = events_of([[f"new-{number}", recommender.item_ids[0]] for number in range(510)])
    other = Recommender.load(recommender.folder.path)
    recommender.observe(events)
    for batch in np.array_split(events, 31):
        other.observe(batch)
    for each in (recommender, other):
        assert [n for n in range(510) if each.session(f"s{n}")] == list(range(475, 510))
        assert each.unknown(["new-474", "new-475"]) == ["new-474"]
    assert_same(other.recommend([["new-500"], []]), recommender.recommend([["new-500"], []]))


def test_room_is_made_ahead_of_time_and_a_new_table_keeps_the_events(recommender, monkeypatch):
    monkeypatch.setattr(module, "MAX_OBSERVED_EVENTS", 100)
    recommender.observe(events_of([[f"new-{number}"] for number in range(95)]))
    recommender.make_room()
    recommender.set_catalogue(recommender.catalogue.table)
    assert [n for n in range(95) if recommender.session(f"s{n}")] == list(range(45, 95))


@pytest.mark.parametrize("seed", range(3))
def test_a_forgotten_visitor_might_never_have_come(recommender, seed):
    random, other = np.random.default_rng(seed), Recommender.load(recommender.folder.path)
    events = [e | {"visitor": f"v{random.integers(6)}"} for e in random_events(recommender, seed)]
    recommender.observe(events)
    recommender.forget("v0")
    other.observe(event for event in events if event["visitor"] != "v0")
    names = [f"s{number}" for number in range(40)]
    sessions, histories = ([*map(of, names)] for of in (other.session, other.history))
    assert [*map(recommender.session, names)] == sessions
    assert [*map(recommender.history, names)] == histories
    assert_same(recommender.recommend([*sessions, []]), other.recommend([*sessions, []]))


def test_a_visitors_history_is_kept_and_is_forgotten_with_all_their_events(recommender):
    known, rows = recommender.item_ids[0], [("1", "a", "v"), ("2", "x", "w"), ("3", "b", None)]
    before = recommender.recommend([[known], []])
    rows += [("3", "c", "v"), ("3", known, "v")]
    recommender.observe(dict(zip(("session", "item", "visitor"), row, strict=True)) for row in rows)
    assert [recommender.history(session) for session in "1234"] == [[], [], ["a"], []]
    recommender.forget("v")
    assert [len(recommender.session(session)) for session in "123"] == [0, 1, 0]
    recommender.forget("w")
    assert recommender.recommend([[known], []]) == before


def test_threads_observe_and_recommend_together(recommender):
    events, other = random_events(recommender, 0), Recommender.load(recommender.folder.path)

    def work(batch):
        recommender.observe(batch)
        return recommender.recommend([recommender.session(batch[-1]["session"]), []])

    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(work, np.array_split(events, 200)))
    assert {len(pairs) for lists in answers for pairs in lists} == {20}
    other.observe(events)
    sessions = [other.session(f"s{number}") for number in range(20)]
    assert_same(recommender.recommend(sessions), other.recommend(sessions))


def test_4_the_live_figure_is_what_observing_event_by_event_gets():
    columns = ["session_id", "item_id", "timestamp"]
    settings = {"model.name": "mtaw_plus", "model.dimension": 16, "training.epochs": 3}
    recommender = mtaw.train(pd.DataFrame(shop_rows(0, 900), columns=columns), params=settings)
    rows = [(s, f"new-{item}", t) for s, item, t in shop_rows(1, 300, 40, 900 * 30, 11)]
    rows = sorted(((s, item, t + 10**6) for s, item, t in rows), key=lambda row: row[2])
    metrics = recommender.evaluate(pd.DataFrame(rows, columns=columns))
    lists, ranks = {}, []
    for session, item, time in rows:
        if session in lists and recommender.session(session)[-1]["item"] != item:
            ranks.append(lists[session].index(item) + 1 if item in lists[session] else np.inf)
        recommender.observe([{"session": session, "item": item, "time": time}])
        lists[session] = items_of(recommender.recommend([recommender.session(session)])[0])
    live = metrics["test_live"]
    assert live["mtaw_plus"]["MRR@20"] == pytest.approx(100 * np.mean(1 / np.array(ranks)), abs=0.3)
    assert metrics["test"]["mtaw_plus"]["P@20"] < 10 < 70 < live["mtaw_plus"]["P@20"]
    assert live["live_rule"]["P@20"] > 70


def test_3_a_test_log_that_overlaps_the_training_log_leaks_nothing_into_the_live_figure(tmp_path):
    noise = log_rows(random_sessions(0, 900, items=400, longest=4))
    train, test = (
        write_log(tmp_path / name, [row for row in noise if (int(row[0][1:]) % 3 == 0) == is_test])
        for name, is_test in [("a.csv", False), ("b.csv", True)]
    )
    settings = {"model.name": "mtaw_plus", "training.epochs": 1, "data.test_path": test}
    live = mtaw.train(train, params=settings).metrics["test_live"]
    assert max(figures["P@20"] for figures in live.values()) < 12  # chance is 5
