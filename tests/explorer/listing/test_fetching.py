"""`db fetch`, against a local server that stands in for AMD's repository. The real one has never been asked."""

import bz2
import functools
import http.server
import json
import threading

import pytest

import pymiopen as mi
from pymiopen._core.formats.find_db import write_record
from pymiopen._explorer.listing import databases, fetching, query
from support import cli, host_environment

LAYER = mi.Problem.parse("convbfp16 -n 1 -c 128 -H 1024 -W 1024 -k 128 -p 1 -q 1 -F 1")[0]
NAME = "gfx950100.HIP.fdb.txt"


def packed(time_ms):
    return bz2.compress(write_record(LAYER.db_key, {"ConvHipImplicitGemmGroupFwdXdlops": (time_ms, 64)}).encode())


class Server(http.server.SimpleHTTPRequestHandler):
    """A file server that also acts as a proxy, and serves its own files for mirror.invalid."""

    def do_GET(self):
        self.server.asked.append(self.path)
        self.path = self.path.removeprefix("http://mirror.invalid")
        super().do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    for module in (fetching, query):
        monkeypatch.setattr(module, "fetched_folder", lambda: tmp_path / "fetched")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def publish(ref, content):
        folder = tmp_path / "served" / ref / "projects/miopen/src/kernels"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{NAME}.bz2").write_bytes(content)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Server, directory=tmp_path / "served")) as server:
        server.asked, server.publish, server.url = [], publish, f"http://127.0.0.1:{server.server_port}"
        publish("develop", packed(0.75))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.virtual
def test_fetched_records_are_used_and_say_where_they_are_from(server):
    assert mi.explore(LAYER, target="MI355X").expected.carried_from == "MI300X"
    (fetched,) = mi.fetch_db(repository=server.url)  # the server lacks the others
    assert (fetched.records, fetched.url) == (1, f"{server.url}/develop/projects/miopen/src/kernels/{NAME}.bz2")
    server.publish("release/rocm-rel-10.1", packed(0.5))
    mi.fetch_db("MI350X", ref="release/rocm-rel-10.1", repository=server.url)
    solutions = mi.explore(LAYER, target="MI355X")
    assert (solutions.expected.time_ms, solutions.expected.basis) == (0.5, "AMD's record")
    assert f"{NAME} (release/rocm-rel-10.1, fetched on {fetched.date})" in " ".join(str(solutions).split())


@pytest.mark.parametrize(
    "content, words",
    [
        (packed(9)[:-9], "cut short or damaged"),
        (packed(9) + packed(8)[:20] + bytes(9) + packed(8)[29:], "cut short or damaged"),
        (b"<html>Sign in</html>", "cut short or damaged"),
        (bz2.compress(b"version https://git-lfs.github.com/spec/v1\n"), "no records"),
        (bytes(3000), "larger than"),
        (bz2.compress(b"x" * (3 << 20)), "unpacks to more"),
    ],
    ids=["cut", "a damaged second stream", "a page", "a pointer", "large", "a bomb"],
)
def test_a_bad_download_leaves_the_old_file(content, words, server, tmp_path, monkeypatch):
    monkeypatch.setattr(fetching, "MOST_DOWNLOADED", 2000)
    monkeypatch.setattr(databases, "MOST_BYTES", 1 << 20)
    mi.fetch_db("gfx950", repository=server.url)
    before = {file: file.read_bytes() for file in (tmp_path / "fetched").iterdir()}
    server.publish("develop", content)
    with pytest.raises(mi.SetupError, match=words):
        mi.fetch_db("gfx950", repository=server.url)
    assert {file: file.read_bytes() for file in (tmp_path / "fetched").iterdir()} == before


def test_what_is_not_there_and_bad_arguments(server):
    for targets, ref in (("gfx1201", "develop"), (None, "no-such-tag")):
        with pytest.raises(mi.SetupError, match=f"Is {ref} a branch, tag or commit"):
            mi.fetch_db(targets, ref=ref, repository=server.url)
    asked = len(server.asked)
    for wrong in ({"ref": "../other"}, {"ref": "a?b"}, {"targets": "H100"}, {"targets": []}, {"repository": "ftp://x"}):
        with pytest.raises(mi.ArgumentError):
            mi.fetch_db(**{"repository": server.url} | wrong)
    assert len(server.asked) == asked


def test_the_command_goes_through_the_proxy(server, tmp_path):
    variables = host_environment(http_proxy=server.url, XDG_CACHE_HOME=str(tmp_path / "cache"))
    done = cli("db", "fetch", "--target", "MI355X", "--repository", "http://mirror.invalid", "--json", env=variables)
    assert json.loads(done.stdout)["databases"][0]["path"] == str(tmp_path / "cache/pymiopen/find-dbs" / NAME)
    assert server.asked[0].startswith("http://mirror.invalid/develop/")
