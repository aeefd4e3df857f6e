"""An npm registry with the shop's dependencies, whose new releases the month publishes."""

import io
import json
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.month.shop import PACKAGES

# A sandbox sends 127.0.0.1 past its proxy, to its own loopback.
HOST = "127.0.0.2"


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__((HOST, 0), _Handler)
        self.host = f"{HOST}:{self.server_port}"
        self.versions = {name: ["1.0.0"] for name in PACKAGES}

    def release(self, name):
        self.versions[name].append(f"1.{len(self.versions[name])}.0")
        return self.versions[name][-1]

    def listing(self, name):
        versions = {}
        for version in self.versions[name]:
            tarball = f"http://{self.host}/{name}/-/{version}.tgz"
            versions[version] = {"name": name, "version": version, "dist": {"tarball": tarball}}
        return {"name": name, "dist-tags": {"latest": self.versions[name][-1]}, "versions": versions}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        name, _, file = self.path.removeprefix("/").partition("/-/")
        if name not in self.server.versions:
            self.send_error(404)
            return
        if file:
            content = _tarball(name, file.removesuffix(".tgz"))
        else:
            content = json.dumps(self.server.listing(name)).encode()
        self.send_response(200)
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def _tarball(name, version):
    manifest = json.dumps({"name": name, "version": version}).encode()
    entry = tarfile.TarInfo("package/package.json")
    entry.size = len(manifest)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(entry, io.BytesIO(manifest))
    return packed.getvalue()
