"""Events over HTTP: every worker follows one durable log."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from mtaw import Recommender
from mtaw.event_log import open_log
from mtaw.serving.events import as_observed
from tests.helpers import START
from tests.servers import eventually, serving
from tests.test_event_log import events_in


def clicks(session, items, first=0, **fields):
    return [
        {"session": session, "item": item, "time": START + first + place, **fields}
        for place, item in enumerate(items)
    ]


def seen(server, session):
    """The session as a worker knows it, if its items are all new to the model."""
    return server.ask(session_id=session)["unknown_items"]


def point(link, folder):
    link.with_name("next").symlink_to(folder)
    link.with_name("next").replace(link)


def test_every_worker_reflects_an_event_at_once_and_it_survives_sigkill(converted, event_log):
    with serving(converted, "--events", event_log, workers=2) as server:
        one, other = server.workers()
        for number in range(6):
            server.ask("/events", events=clicks("s", [f"n{number}"], first=-number))  # each is late
            for worker in (one, other):
                with server.only(worker):
                    assert seen(server, "s") == [f"n{n}" for n in range(number, -1, -1)]

        retried = {"session": "r", "item": "a", "id": "e1"}
        for events in ([retried], [retried], clicks("r", "bc"), clicks("r", "bc")):
            assert server.ask("/events", events=events) == {"accepted": len(events)}
        assert len(server.ask(session_id="r", explain=True)["attention"]) == 3

        server.ask("/events", events=clicks("v", ["n1"]) + clicks("v", ["n2"], 1, visitor="a/b"))
        assert seen(server, "v") == ["n1", "n2"]
        assert server.delete("/visitors/a%2Fb").json() == {"deleted": 2}
        for worker in (one, other):
            with server.only(worker):
                assert seen(server, "v") == []
                assert server.metrics()["mtaw_events_total",] == 14  # the sum over both

        server.ask("/events", events=clicks("last", ["n7"]))
        for process in (one, other):
            os.kill(process, signal.SIGKILL)
    with serving(converted, "--events", event_log) as server:
        assert [len(seen(server, session)) for session in ("s", "v", "last")] == [6, 0, 1]


def test_a_failed_store_is_reported_and_lists_go_on(store, converted, finished_project, tmp_path):
    point(link := tmp_path / "current", converted)
    with serving(link, "--events", store.url) as server:
        server.ask("/events", events=clicks("s", ["n1"]))
        first = server.health()["id"]
        store.process.send_signal(signal.SIGSTOP)  # it hangs
        assert seen(server, "s") == ["n1"]
        store.kill()
        refusal = server.post("/events", json={"events": clicks("s", ["lost"], 1)})
        assert (refusal.status_code, seen(server, "s")) == (503, ["n1"])
        assert server.health()["status"] == "degraded"
        assert server.metrics()["mtaw_event_log_up",] == 0
        point(link, finished_project.model_folder())
        assert server.post("/reload").status_code == 409  # the new model would lack the events
        assert store.PASSWORD not in refusal.text + str(server.health()) + server.log()

        store.start()
        eventually(lambda: server.health()["status"] == "ok")
        server.ask("/events", events=clicks("s", ["n2"], 2))
        assert seen(server, "s") == ["n1", "n2"]
        eventually(lambda: server.health()["id"] != first)
        assert seen(server, "s") == ["n1", "n2"]


def test_all_workers_switch_models_under_load_and_lose_no_request_or_event(
    converted, finished_project, tmp_path
):
    new, done = finished_project.model_folder(), Event()
    point(link := tmp_path / "current", new)
    bad = shutil.copytree(new, tmp_path / "bad")
    (bad / "model.safetensors").write_bytes(b"cut short")

    def keep_clicking():
        sent = 0
        while not done.wait(0.02):
            session, place = divmod(sent, 10)
            server.ask("/events", events=clicks(f"s{session}", [f"n{place}"], sent))
            assert len(seen(server, f"s{session}")) == place + 1
            sent += 1
        return sent

    with serving(link, workers=2) as server, ThreadPoolExecutor() as pool:
        first, clicking = server.health()["id"], pool.submit(keep_clicking)
        try:
            point(link, bad)
            refusal = server.post("/reload")
            assert (refusal.status_code, server.health()["id"]) == (409, first)
            assert "model.safetensors does not match" in refusal.text
            point(link, converted)  # with no call to /reload
            eventually(lambda: server.metrics()["mtaw_reloads_total", "loaded"] == 2)
        finally:
            done.set()
        sent = clicking.result()
        for worker in server.workers():
            with server.only(worker):
                assert server.health()["id"] != first
                assert len(server.ask(session_id="s0", explain=True)["attention"]) == min(sent, 10)

        server.process.kill()  # workers that stayed would keep the port
        eventually(lambda: server.log().count("Finished server process") == 2)


def test_events_expire(converted, tmp_path, monkeypatch):
    log, now = open_log(path := str(tmp_path / "events.db")), time.time_ns()
    for days in (3, 1):
        with monkeypatch.context() as past:
            past.setattr(time, "time_ns", lambda days=days: now - days * 86_400 * 10**9)
            log.append(as_observed(clicks("s", [f"{days} days old"])))
    with serving(converted, "--events", path, "--keep-days", "2"):
        eventually(lambda: [event.item for event in events_in(log)] == ["1 days old"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("serving")


@pytest.fixture(scope="module")
def server(finished_project, folder):
    with serving(finished_project.model_folder(), cwd=folder) as server:
        assert not any(folder.iterdir())  # it writes nothing before the first event
        yield server


def test_an_event_that_cannot_be_stored_is_not_acknowledged(server, folder):
    folder.rmdir()  # root may write anywhere, but not into a folder that is gone
    refusal = server.post("/events", json={"events": clicks("s", ["n1"])})
    assert (refusal.status_code, seen(server, "s")) == (503, [])
    assert "events.db" in server.health()["events_error"]
    folder.mkdir()
    server.ask("/events", events=clicks("s", ["n1"]))
    assert (server.health()["status"], seen(server, "s")) == ("ok", ["n1"])


def test_one_bad_event_refuses_its_whole_request(server, folder):
    events = [*clicks("half", ["n1"]), {"session": "half", "item": "n2", "time": START * 1000}]
    refusal = server.post("/events", json={"events": events})
    assert (refusal.status_code, "milliseconds" in refusal.text) == (422, True)
    assert "half" not in {event.session for event in events_in(open_log(f"{folder}/events.db"))}


def test_a_session_id_gets_the_list_that_python_gives_with_the_history(
    server, finished_project, folder
):
    recommender = Recommender.load(finished_project.model_folder())
    items = recommender.item_ids
    earlier, now = clicks("1", items[:3], visitor="ann"), clicks("2", items[3:5], 9, visitor="ann")
    server.ask("/events", events=earlier + now)
    recommender.observe(events_in(open_log(f"{folder}/events.db")))
    assert recommender.history("2") == items[:3]
    (pairs,) = recommender.recommend([recommender.session("2")], histories=[items[:3]])
    assert server.ask(session_id=2)["items"] == list(dict(pairs))
    reranked = recommender.rerank(recommender.session("2"), items[:9], items[:3])
    assert server.ask("/rerank", session_id=2, items=items[:9])["items"] == list(dict(reranked))


def test_the_last_list_is_scored_once_against_the_next_move(server):
    def counts():
        metrics = server.metrics()
        return [metrics[f"mtaw_{name}_total",] for name in ("moves", "hits", "reciprocal_ranks")]

    server.ask("/events", events=(first := clicks("h", ["SKU-0001"], 100)))
    server.ask(session_id="h", k=1)
    listed = server.ask(session_id="h")["items"]
    no_moves = first + clicks("h", ["SKU-0001"], 101) + clicks("h", ["late"], 50)
    server.ask("/events", events=no_moves)
    assert counts() == [0, 0, 0]
    server.ask("/events", events=clicks("h", [listed[3], listed[0]], 102))
    assert counts() == [1, 1, 1 / 4]
    server.ask(session_id="h")
    server.ask("/events", events=clicks("h", ["never listed"], 110))
    assert (counts(), server.metrics()["mtaw_hit_rate",]) == ([2, 1, 1 / 4], 0.5)
