"""Start a server's processes, with uvicorn."""

import gc
import logging
import os
import socket
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from mtaw.artifacts.manifest import read_manifest
from mtaw.errors import UserError
from mtaw.event_log import open_log
from mtaw.server.config import ServerConfig
from mtaw.server.connections import TimedConnection, raise_file_limit

logger = logging.getLogger(__name__)

SHUTDOWN_SECONDS = 20
SHARED_MEMORY = Path("/dev/shm")  # writable even where the disk is not


def serve(config: ServerConfig) -> None:
    _log_to_terminal()
    read_manifest(config.folder)  # so that a bad folder is reported once, not by each worker
    if config.events:
        open_log(config.events).prepare()
    # A second thread for one request would take a core that other requests need.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    options = uvicorn.Config(
        partial(_start_worker, config),
        config.host,
        config.port,
        factory=True,
        workers=config.workers,
        http=TimedConnection,
        ws="none",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=60,  # loading a large model holds the GIL for seconds
    )
    if config.workers == 1:
        uvicorn.Server(options).run()
    else:
        _supervise(options)


def _supervise(options: uvicorn.Config) -> None:
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    scratch = SHARED_MEMORY if os.access(SHARED_MEMORY, os.W_OK) else None
    with (
        socket.create_server((options.host, options.port), family=family) as listener,
        TemporaryDirectory(prefix="mtaw-metrics-", dir=scratch) as metrics,
    ):
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics  # where the workers pool their counts
        logger.info("Starting the workers on http://%s:%d", *listener.getsockname()[:2])
        (supervisor := Multiprocess(options, [listener])).run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        sys.exit(STARTUP_FAILURE)


def _start_worker(config: ServerConfig) -> ASGIApp:
    from mtaw.server.api import create_app  # the supervisor needs none of the model's libraries

    _log_to_terminal()
    TimedConnection.most = raise_file_limit()
    try:
        app = create_app(config)
    except (UserError, OSError) as error:
        logger.error("Error: %s", error)
        sys.exit(STARTUP_FAILURE)
    gc.freeze()  # a full collection over the libraries' many objects would stall every request
    # A request takes the GIL many times, and would wait 5 ms for each while another thread works.
    sys.setswitchinterval(0.0002)
    return app


def _log_to_terminal() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mtaw").setLevel(logging.INFO)
