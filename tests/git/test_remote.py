"""Remotes that are silent, slow, down or unwilling. Every server here is on loopback."""

import os
import socket
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from loopd.errors import Refused, Unavailable
from loopd.git import connection
from loopd.git.remote import Remote

pytestmark = pytest.mark.long

# Stands in for ssh: runs the command here, and passes on 8 kB of its output at a time, up to a limit.
SLOW_LINE = """
import subprocess, sys, time
server = subprocess.Popen(sys.argv[-1], shell=True, stdout=subprocess.PIPE)
left = int(sys.argv[1])
while data := server.stdout.read1(8000):
    left -= len(data)
    time.sleep(0.02 if left > 0 else 60)
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
"""


@pytest.fixture
def at(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / ".gitconfig").write_text("[ssh]\nvariant = simple\n")
    return lambda url: Remote.at(url, tmp_path, tmp_path / "mirrors")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connection, "LOOK_EVERY", 0.05)
    return lambda seconds: monkeypatch.setattr(connection, "MAX_SILENCE", seconds)


@pytest.fixture
def push(remote):
    commit = remote.fetch(None)[1]
    return lambda target: target.push(remote.git, commit, "loopd/a")


def hook(shop, script):
    file = shop.path / ".git/hooks/pre-receive"
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)


@pytest.mark.parametrize("scheme", ["http", "https", "git", "ssh"])
def test_a_server_that_accepts_and_says_nothing_is_hung_up_on(at, impatient, push, monkeypatch, scheme):
    impatient(0.3)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        wait = f'import socket; socket.create_connection(("127.0.0.1", {port})).recv(1)'
        monkeypatch.setenv("GIT_SSH_COMMAND", f"{sys.executable} -c '{wait}'")
        silent = at("host:shop" if scheme == "ssh" else f"{scheme}://127.0.0.1:{port}/shop")
        with pytest.raises(Unavailable, match="sent nothing"):
            silent.fetch(None)
        with pytest.raises(Unavailable, match="sent nothing"):
            push(silent)


def test_a_download_is_cut_off_when_it_stalls_and_not_while_it_moves(
    at, impatient, shop, tmp_path, monkeypatch
):
    impatient(2)
    (tmp_path / "line.py").write_text(SLOW_LINE)
    shop.commit({"large": os.urandom(1_500_000)})
    slow = at(f"host:{shop.path}")
    monkeypatch.setenv("GIT_SSH_COMMAND", f"{sys.executable} {tmp_path}/line.py 200000")
    with pytest.raises(Unavailable, match="sent nothing"):
        slow.fetch(None)
    monkeypatch.setenv("GIT_SSH_COMMAND", f"{sys.executable} {tmp_path}/line.py 2000000")
    assert slow.fetch(None)[1] == shop.git("rev-parse", "main")
    assert not list(slow.objects.glob("pack/tmp_*"))


def test_a_slow_hook_is_waited_for_but_not_for_ever(remote, shop, push, impatient, monkeypatch):
    impatient(2)
    shop.git("config", "receive.keepAlive", "1")
    hook(shop, "sleep 3")
    with monkeypatch.context() as patch:
        patch.setattr(connection, "MAX_STANDSTILL", 0.3)
        with pytest.raises(Unavailable, match="no progress"):
            push(remote)
    assert push(remote)


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (401, Refused),
        (403, Refused),
        (404, Refused),
        (429, Unavailable),
        (500, Unavailable),
        (503, Unavailable),
    ],
)
def test_an_http_answer_is_a_refusal_or_an_outage(at, push, status, error):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"Ask the platform team.")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        remote = at(f"http://127.0.0.1:{server.server_port}/shop")
        with pytest.raises(error):
            remote.fetch(None)
        with pytest.raises(error, match="Username" if status == 401 else "Ask the platform team"):
            push(remote)
        server.shutdown()


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("git@host: Permission denied (publickey).", Refused),
        ("ERROR: Permission to team/shop.git denied to bot.", Refused),
        ("Host key verification failed.", Refused),
        ("ssh: connect to host host port 22: Connection refused", Unavailable),
        ("ssh: Could not resolve hostname host: Temporary failure in name resolution", Unavailable),
    ],
)
def test_what_ssh_says_is_a_refusal_or_an_outage(at, push, monkeypatch, words, error):
    monkeypatch.setenv("GIT_SSH_COMMAND", f"echo '{words}' >&2; false")
    with pytest.raises(error) as raised:
        push(at("host:shop"))
    assert words in str(raised.value)


@pytest.mark.parametrize("words", ["Got fix, but expected a ticket", "You failed to update the changelog"])
def test_a_hook_refuses_whatever_its_words_are(remote, shop, push, words):
    hook(shop, f"echo {words}; exit 1")
    with pytest.raises(Refused, match=words) as raised:
        push(remote)
    assert "objects" not in str(raised.value).replace(str(shop.path), "")


def test_a_locked_branch_passes_and_a_moved_one_is_no_error(remote, shop, push):
    lock = shop.path / ".git/refs/heads/loopd/a.lock"
    lock.parent.mkdir()
    lock.touch()
    with pytest.raises(Unavailable):
        push(remote)
    lock.unlink()
    shop.commit({"later": ""})
    shop.git("branch", "loopd/a")
    assert not push(remote)
