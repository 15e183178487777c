"""The installer against a small archive that the test signs and serves. Debian's own is in test_install_and_run.py."""

import functools
import hashlib
import http.server
import io
import lzma
import os
import tarfile
import threading
import time
from pathlib import Path

import pysequoia
import pytest

import pymiopen as mi
from pymiopen._core import download
from pymiopen._virtual import install as builds
from pymiopen._virtual.debian import archive, fetching, mirrors
from pymiopen._virtual.debian.versions import SUITES, TESTED

LIBRARY = "usr/lib/x86_64-linux-gnu/libMIOpen.so.1"
DEBIANS_KEYS = archive.KEYS


def deb(path, content):
    def tar(name):
        data, member = io.BytesIO(), tarfile.TarInfo(f"./{name}")
        member.size = len(content)
        with tarfile.open(fileobj=data, mode="w:xz") as file:
            file.addfile(member, io.BytesIO(content))
        return data.getvalue()

    members = {"debian-binary": b"2.0\n", "control.tar.xz": tar("control"), "data.tar.xz": tar(path)}
    headers = {name: f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n" for name, data in members.items()}
    return b"!<arch>\n" + b"".join(
        headers[name].encode() + data + b"\n" * (len(data) % 2) for name, data in members.items()
    )


class Archive:
    def __init__(self, root):
        self.root, self.key = root, pysequoia.Tsk.generate("test archive")

    def publish(self, **versions):
        """Gives these suites a MIOpen, and all the packages that it needs."""
        for suite in SUITES:
            packages = (
                [("libmiopen1", versions[suite], "Depends: libc6 (>= 2), libold | libalias, librocblas5")]
                if suite in versions
                else []
            )
            if suite != "experimental":
                packages += [
                    (name, "2.4", "")
                    for name in (
                        "libc6",
                        "librocblas5",
                        "libmiopen-dev",
                        "libamdhip64-dev",
                        "libmiopen1-tests",
                        "unrelated",
                    )
                ]
                packages += [("libreal", "1", "Provides: libalias")]
            else:
                packages += [("libc6", "1.9", "")]  # too old
            index = lzma.compress("\n".join(self._package(*each) for each in packages).encode())
            self._write(f"dists/{suite}/main/binary-amd64/Packages.xz", index)
            listed = f"{hashlib.sha256(index).hexdigest()} {len(index)} main/binary-amd64/Packages.xz"
            release = f"Suite: {suite}\nSHA256:\n {listed}\n"
            signed = pysequoia.sign(self.key.signer(), release.encode(), mode=pysequoia.SignatureMode.CLEAR)
            self._write(f"dists/{suite}/InRelease", signed)

    def _package(self, name, version, more):
        data, path = (
            deb(LIBRARY if name == "libmiopen1" else f"has/{name}", version.encode()),
            f"pool/{name}_{version}.deb",
        )
        self._write(path, data)
        fields = f"Package: {name}\nVersion: {version}\nFilename: {path}\nSize: {len(data)}\n"
        return f"{fields}SHA256: {hashlib.sha256(data).hexdigest()}\n{more}".strip() + "\n"

    def _write(self, path, data):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(data)


@pytest.fixture
def debian(tmp_path, monkeypatch):
    made = Archive(tmp_path / "mirror")
    made.publish(experimental=f"{TESTED}+dfsg-1", unstable="6.4.3-1")
    (tmp_path / "keys.asc").write_text(str(made.key.extract_certificate()))
    monkeypatch.setattr(archive, "KEYS", tmp_path / "keys.asc")
    monkeypatch.setattr(download, "RETRIES", download.RETRIES.new(backoff_factor=0))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PYMIOPEN_MIRROR", made.root.as_uri())
    return made


def fetch(name=builds.BY_VERSION):
    return builds._installed(name) or builds._fetched(name, None)


@pytest.mark.parametrize(
    "versions, wanted, warned",
    [
        ({"experimental": f"{TESTED}+dfsg-1", "unstable": "6.4.3-1"}, f"{TESTED}+dfsg-1", False),
        ({"unstable": f"{TESTED}-2"}, f"{TESTED}-2", False),
        ({"experimental": "10.0-1", "unstable": "9.0-1", "testing": f"1:{TESTED}-3"}, f"1:{TESTED}-3", False),
        ({"experimental": "9.0-1", "unstable": "10.0-1", "stable": "6.4.3-1"}, "10.0-1", True),
    ],
)
def test_the_tested_version_is_found_wherever_it_is(debian, versions, wanted, warned, capsys):
    debian.publish(**versions)
    folder = fetch()
    assert (folder / LIBRARY).read_text() == wanted
    assert ("is untested" in capsys.readouterr().err) == warned
    names = ["libamdhip64-dev", "libc6", "libmiopen-dev", "libmiopen1-tests", "libreal"]
    assert sorted(each.name for each in (folder / "has").iterdir()) == names
    assert (folder / "has/libc6").read_text() == "2.4"
    assert builds._installed(builds.BY_VERSION) == folder


def test_a_suite_gives_its_own_and_a_damaged_build_is_fetched_again(debian):
    assert (fetch("unstable") / LIBRARY).read_text() == "6.4.3-1"
    folder = fetch()
    assert fetch("experimental") == folder
    for damage in ("", "[]", '{"version": 7}'):
        (folder / "build.json").write_text(damage)
        assert builds._version_in(fetch()) == f"{TESTED}+dfsg-1"
    with pytest.raises(mi.SetupError, match="Debian testing has no MIOpen"):
        fetch("testing")


@pytest.mark.parametrize(
    "path, alter, words",
    [
        ("dists/experimental/InRelease", lambda data: data.replace(b"amd64", b"amd46"), "Debian's signature"),
        (
            "dists/unstable/InRelease",
            lambda data: data[data.index(b"Suite") : data.index(b"-----BEGIN PGP SIGNATURE")],
            "signature",
        ),
        ("dists/experimental/main/binary-amd64/Packages.xz", lambda data: lzma.compress(b"Package: a"), "checksum"),
        ("pool/libc6_2.4.deb", lambda data: deb("has/libc6", b"bad"), "checksum.*Nothing was installed"),
        ("pool/libc6_2.4.deb", lambda data: data + b"more", "checksum"),
    ],
)
def test_what_has_been_tampered_with_is_refused(debian, path, alter, words, tmp_path):
    (debian.root / path).write_bytes(alter((debian.root / path).read_bytes()))
    with pytest.raises(mi.SetupError, match=f"(?s){words}.*--mirror URL"):
        fetch()
    assert not [each for each in (tmp_path / "cache").rglob("*") if each.is_file() and each.suffix != ".lock"]


def test_another_signer_another_suites_index_and_a_full_disk_are_refused(debian, monkeypatch):
    with monkeypatch.context() as patched, pytest.raises(mi.SetupError, match="Debian's signature"):
        patched.setattr(archive, "KEYS", DEBIANS_KEYS)
        fetch()
    with monkeypatch.context() as patched, pytest.raises(mi.SetupError, match="disk space"):
        patched.setattr(fetching, "SPACE_NEEDED", 10**18)
        fetch()
    (debian.root / "dists/stable/InRelease").replace(debian.root / "dists/experimental/InRelease")
    with pytest.raises(mi.SetupError, match="index of stable for that of experimental"):
        fetch()


def test_the_order_of_mirrors_and_a_mirror_that_lacks_a_suite(debian, monkeypatch, tmp_path):
    def urls(given=None):
        return [each.url for each in mirrors.candidates(given)]

    assert (urls("https://given/debian"), urls()) == (["https://given/debian"], [debian.root.as_uri()])
    monkeypatch.delenv("PYMIOPEN_MIRROR")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert urls() == [mirrors.PUBLIC]

    partial = Archive(tmp_path / "debian")
    partial.key = debian.key
    partial.publish(unstable="6.4.3-1")
    (partial.root / "dists/experimental/InRelease").unlink()
    for program, text in (("apt-get", f"http://ubuntu/ubuntu/ {partial.root.as_uri()}/"), ("apt-config", "")):
        (tmp_path / program).write_text(f"#!/bin/sh\necho {text}")
        (tmp_path / program).chmod(0o755)
    monkeypatch.setattr(mirrors, "PUBLIC", debian.root.as_uri())
    assert urls() == [f"{partial.root.as_uri()}/", debian.root.as_uri()]
    assert fetching.find(None, None).mirror.url == debian.root.as_uri()


def test_a_proxy_is_used_and_failures_are_tried_again(debian, monkeypatch):
    asked = []

    class FlakyProxy(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            tries, self.path = asked.count(self.path), self.path.removeprefix("http://mirror.invalid")
            if tries == 1:
                return self.send_error(503)
            if tries == 2 and ".deb" in self.path:
                content = Path(self.translate_path(self.path)).read_bytes()
                self.send_response(200)
                self.send_header("Content-Length", len(content))
                self.end_headers()
                return self.wfile.write(content[:100])
            return super().do_GET()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(FlakyProxy, directory=debian.root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("PYMIOPEN_MIRROR", "http://mirror.invalid")
        assert (fetch() / LIBRARY).read_text() == f"{TESTED}+dfsg-1"
        server.shutdown()
    assert {asked.count(each) for each in asked} == {2, 3}


def test_packages_that_share_a_folder_are_unpacked_side_by_side(debian, monkeypatch):
    """tarfile looks for a folder and then makes it. The pause lets another thread come between the two."""
    makedirs = os.makedirs
    monkeypatch.setattr(os, "makedirs", lambda *given, **options: time.sleep(0.05) or makedirs(*given, **options))
    assert len(list((fetch() / "has").iterdir())) == 5
