"""A forge with a certificate of its own, on loopback."""

import ssl
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from loopd.clock import now
from loopd.config.settings import Settings
from loopd.errors import Unavailable
from loopd.forges import hosting

SETTINGS = Settings(forges={"127.0.0.1": {"kind": "gitea"}, "localhost": {"kind": "gitea"}})
COMMIT = "1" * 40


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = b"[]" if "/api/" in self.path else f"{COMMIT}\trefs/heads/main\n".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def url(tmp_path, monkeypatch):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    names = "-subj /CN=forge -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), *names.split()], cwd=tmp_path, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}/team/shop.git"
        server.shutdown()


def find(url):
    return hosting.require(url, SETTINGS).find("branch", now())


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_the_api_trusts_the_certificates_that_the_environment_names(url, tmp_path, monkeypatch, variable):
    monkeypatch.setenv(variable, str(tmp_path / "cert.pem"))
    assert find(url) is None


def test_an_unknown_certificate_or_a_wrong_name_is_not_trusted(url, tmp_path, monkeypatch):
    with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
        find(url)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    with pytest.raises(Unavailable, match="mismatch"):
        find(url.replace("127.0.0.1", "localhost"))


def test_git_trusts_the_same_file(url, tmp_path, monkeypatch):
    remote = hosting.remote(url, tmp_path, tmp_path / "mirrors", SETTINGS)
    with pytest.raises(Unavailable, match="certificate"):
        remote.tip("main")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    assert remote.tip("main") == ("main", COMMIT)
