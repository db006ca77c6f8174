"""A server is safe by default."""

import asyncio
import os
import subprocess
from contextlib import ExitStack
from threading import Event

import pytest

from mtaw import UserError
from mtaw.server.batcher import Batcher, Overloaded
from tests.helpers import STORED_FOLDER
from tests.servers import SERVE, eventually, serving

KEY, SHOP = "a-long-key", "https://shop.example"
HEAD = (
    f"POST /recommend HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
    "Content-Length: 15\r\n\r\n"
).encode()
# Few files, so that a few hundred connections are too many, and a short wait for a request.
LIMITED = """
import resource, mtaw.__main__, mtaw.server.connections
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
mtaw.server.connections.REQUEST_SECONDS = 3
mtaw.__main__.main()
"""


@pytest.fixture(scope="module")
def server(converted):
    command = [SERVE[0], "-c", LIMITED, "serve"]
    with serving(converted, "--origin", SHOP, key=KEY, command=command) as server:
        yield server


@pytest.mark.parametrize("given", ["", "Bearer", "Bearer wrong", f"Basic {KEY}", f"Bearer {KEY}x"])
def test_every_route_with_data_needs_the_key(server, given):
    headers = {"Authorization": given}
    paths = server.get("/openapi.json", headers=headers).json()["paths"]
    assert len(paths) >= 9
    for path in paths.keys() - {"/health"}:
        for method in paths[path]:
            assert server.request(method, path, headers=headers).status_code == 401
    assert server.get("/health", headers=headers).json() == {"status": "ok"}
    for path in ("/", "/page.js", "/docs", "/static-offline-docs/swagger-ui.css"):
        assert server.get(path, headers=headers).status_code == 200


def test_a_foreign_host_or_page_is_refused(server):
    def post(**headers):
        return server.post("/events", json={"events": []}, headers=headers)

    for host, status in [("localhost:1", 200), ("[::1]:1", 200), ("other.example", 400)]:
        assert post(Host=host).status_code == status
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        refusal = post(Origin=origin)
        assert refusal.status_code == 403
        assert "access-control-allow-origin" not in refusal.headers
    assert post(Origin=SHOP).raise_for_status().headers["access-control-allow-origin"] == SHOP
    assert post(Origin=f"http://127.0.0.1:{server.port}").status_code == 200


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "0.0.0.0"], "MTAW_API_KEY"),
        (["--host", ""], "MTAW_API_KEY"),
        (["--origin", "shop.example"], "https://"),
        (["--events", "missing/events.db"], "missing/events.db"),
        ([], "no manifest.json"),
    ],
)
def test_it_does_not_start_with_bad_settings(tmp_path, options, cause):
    # Only the test of the log has a real model, so that no other could ever start to listen.
    command = [*SERVE, STORED_FOLDER if "--events" in options else tmp_path, *options]
    environment = os.environ | {"MTAW_API_KEY": " "}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr


def test_idle_and_half_sent_connections_lock_nobody_out_and_are_closed(server):
    def is_closed(connection):
        try:
            while connection.recv(10_000):
                pass
        except ConnectionResetError:
            pass
        return True

    whole = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with ExitStack() as stack:
        starts = [b"", HEAD[:30], HEAD + b"{", whole + b"\r\n"] * 100
        connections = [stack.enter_context(server.connect(start)) for start in starts]
        assert server.health()["status"] == "ok"
        assert all(map(is_closed, connections))
    eventually(lambda: ("mtaw_responses_total", "499") in server.metrics())
    assert ("mtaw_responses_total", "500") not in server.metrics()
    assert "Traceback" not in server.log()


def test_a_full_queue_sheds_load_and_recovers_and_a_bad_job_fails_alone():
    started, go_on, batches = Event(), Event(), []

    def halve(jobs):
        started.set()
        go_on.wait()
        batches.append(jobs)
        if "bad" in jobs:
            raise UserError("Not a number.")
        return [job / 2 for job in jobs]

    async def overload():
        batcher = Batcher(halve, most_waiting=3)
        futures = [batcher.submit(2)]
        started.wait()
        futures += map(batcher.submit, [4, "bad", 6])
        with pytest.raises(Overloaded):
            batcher.submit(8)
        go_on.set()
        return [*await asyncio.gather(*futures, return_exceptions=True), await batcher.submit(10)]

    assert list(map(str, asyncio.run(overload()))) == ["1.0", "2.0", "Not a number.", "3.0", "5.0"]
    assert batches[1] == [4, "bad", 6]


def test_sigterm_finishes_what_is_in_flight(server):
    """The last test, as it ends the server."""
    with server.connect(HEAD + b'{"session"') as connection:
        server.health()  # by now the server has read that
        server.process.terminate()
        eventually(lambda: "Shutting down" in server.log())
        connection.sendall(b": []}")
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
    server.process.wait(60)
