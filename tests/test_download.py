from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread
from types import SimpleNamespace

import pytest
import yaml

from mtaw.data.config import DataConfig, DownloadConfig
from mtaw.data.reading.source import fetch_source
from mtaw.errors import UserError
from mtaw.files import file_digest
from tests.helpers import (
    TINY,
    prefixes_and_targets,
    random_sessions,
    write_split,
)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = write_split(
        tmp_path / "served",
        all_train_seq=random_sessions(0, 50, items=30),
        test=prefixes_and_targets(random_sessions(1, 5, items=30)),
    )
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as http:
        Thread(target=http.serve_forever, daemon=True).start()
        sha256 = {file.name: file_digest(file) for file in folder.iterdir()}
        download = {"url": f"http://127.0.0.1:{http.server_port}", "sha256": sha256}
        yield SimpleNamespace(folder=folder, requests=requests, download=download)
        http.shutdown()


def test_a_benchmark_is_downloaded_once_with_a_progress_bar(project, server, capsys):
    path = project.folder / "conf" / "tmall" / "parameters.yml"
    parameters = yaml.safe_load(path.read_text())
    parameters["data"]["download"] = server.download
    path.write_text(yaml.safe_dump(parameters))
    project.run(TINY, env="tmall")
    assert "B/s" in capsys.readouterr().err
    project.run(TINY, env="tmall")
    assert sorted(server.requests) == ["/all_train_seq.txt", "/test.txt"]
    assert project.metrics("tmall")["data"]["items"] == 30


def test_a_file_with_the_wrong_checksum_is_refused_and_not_kept(server, tmp_path):
    (server.folder / "test.txt").write_bytes(b"something else")
    with pytest.raises(UserError, match="SHA256"):
        fetch_source(DataConfig(download=DownloadConfig(**server.download)), tmp_path / "raw")
    assert not list((tmp_path / "raw").rglob("test.txt"))


def test_a_failed_download_says_how_to_go_on(server, tmp_path):
    (server.folder / "test.txt").unlink()
    with pytest.raises(UserError, match=r"(?s)404.*data\.path"):
        fetch_source(DataConfig(download=DownloadConfig(**server.download)), tmp_path / "raw")
