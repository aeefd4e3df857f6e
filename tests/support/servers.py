"""A PostgreSQL and a Gitea of the tests' own, on loopback."""

import os
import pwd
import secrets
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg
import requests

from tests.support.needs import TOOLS, need
from tests.support.slow import only_if_slow
from tests.support.team import eventually


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def _home():
    """A folder, and how to run a program as its owner: neither server will run as root."""
    path = Path(tempfile.mkdtemp(prefix="server-"))
    how = {"cwd": path, "env": {"PATH": "/usr/bin:/bin", "HOME": str(path)}}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
        how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    try:
        yield path, how
    finally:
        shutil.rmtree(path, ignore_errors=True)


class Postgres:
    def __init__(self, programs, home, how):
        self.programs, self.home, self.how, self.port = programs, home, how, free_port()
        self.databases = []
        self._run("initdb", "-D", "data", "-U", "loopd", "-A", "trust", "-E", "UTF8", "--no-sync")

    def _run(self, program, *args):
        subprocess.run([self.programs / program, *args], check=True, stdout=subprocess.DEVNULL, **self.how)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.home} -c fsync=off -c max_wal_size=128MB"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def stop(self):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def new_database(self):
        name = f"t{secrets.token_hex(6)}"
        self._execute(f"CREATE DATABASE {name}")
        self.databases.append(name)
        return self._url(name)

    def drop_databases(self):
        while self.databases:
            self._execute(f"DROP DATABASE IF EXISTS {self.databases.pop()} WITH (FORCE)")

    def _url(self, database):
        return f"postgresql://loopd@127.0.0.1:{self.port}/{database}"

    def _execute(self, statement):
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(statement)


@contextmanager
def postgres():
    only_if_slow("PostgreSQL")
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    need(found, "PostgreSQL")
    with _home() as (home, how):
        server = Postgres(found[-1].parent, home, how)
        server.start()
        try:
            yield server
        finally:
            server.stop()


_GITEA = """\
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
PATH = {home}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$50
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
"""


class Gitea:
    def __init__(self, port, token, home):
        self.home = home
        self.host = f"127.0.0.1:{port}"
        self.token = token
        self.tokens = {"team": token}
        self.password = secrets.token_hex(8)

    def token_of(self, login):
        """Signs the user up, the first time."""
        if login not in self.tokens:
            form = {"user_name": login, "email": f"{login}@example.com"}
            form |= {"password": self.password, "retype": self.password}
            requests.post(f"http://{self.host}/user/sign_up", data=form, allow_redirects=False, timeout=30)
            self.tokens[login] = self.new_token(login, ["write:repository", "write:issue", "read:user"])
        return self.tokens[login]

    def new_token(self, login, scopes):
        url = f"http://{self.host}/api/v1/users/{login}/tokens"
        body = {"name": secrets.token_hex(4), "scopes": scopes}
        return requests.post(url, json=body, auth=(login, self.password), timeout=30).json()["sha1"]

    def api(self, method, path, by="team", **body):
        headers = {"Authorization": f"token {self.token_of(by)}"}
        response = requests.request(
            method, f"http://{self.host}/api/v1{path}", json=body, headers=headers, timeout=30
        )
        assert response.ok, response.text
        return response.json() if response.content else None

    def trust_ssh_keys(self):
        """Gitea counts a key's signatures once its owner has verified it, which has no API."""
        with closing(sqlite3.connect(self.home / "gitea.db")) as database, database:
            database.execute("UPDATE public_key SET verified = 1")

    def is_up(self):
        with suppress(requests.ConnectionError):
            return requests.get(f"http://{self.host}/api/healthz", timeout=30).ok
        return False


@contextmanager
def gitea():
    only_if_slow("Gitea")
    program = TOOLS / "gitea/bin/gitea"
    need(program.exists(), "Gitea")
    with _home() as (home, how):
        port, command = free_port(), [program, "-c", home / "app.ini"]
        subprocess.run(
            ["tee", "app.ini"],
            input=_GITEA.format(home=home, port=port).encode(),
            stdout=subprocess.DEVNULL,
            **how,
        )

        def run(words):
            return subprocess.run(
                [*command, *words.split()], check=True, capture_output=True, text=True, **how
            ).stdout

        run("migrate")
        run(
            "admin user create --username team --email team@example.com --random-password "
            "--must-change-password=false"
        )
        server = Gitea(
            port, run("admin user generate-access-token -u team --scopes all --raw").split()[-1], home
        )
        with subprocess.Popen(
            [*command, "web"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **how
        ) as process:
            try:
                eventually(server.is_up, 120)
                yield server
            finally:
                process.kill()
