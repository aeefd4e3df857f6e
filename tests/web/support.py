"""A dashboard on a free port, a plain client for it, and a history with markup wherever text can go."""

import json
import shlex
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from loopd.engine.activation import activate
from loopd.lessons import recurring as lessons
from loopd.web import access
from loopd.web.server import serving

MARKUP = "\"'><img src=x onerror=alert(1)><script>alert(2)</script>"
PHONE = {"width": 360, "height": 740}
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Client:
    def __init__(self, link):
        self.link, parts = link, urlsplit(link)
        self.address, self.token = parts.netloc, parts.query.removeprefix("token=")

    def send(self, path, method="GET", body=None, **headers):
        """With no token but what is given, and following no redirect."""
        connection = HTTPConnection(self.address, timeout=30)
        connection.request(method, path, body, {key.replace("_", "-"): v for key, v in headers.items()})
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def get(self, path):
        return self.send(path, Authorization=f"Bearer {self.token}")

    def text(self, path):
        response = self.get(path)
        assert response.status == 200, response.text
        return response.text


@contextmanager
def dashboard(team, health=dict):
    activate(team.engine)
    with serving(team.engine, "127.0.0.1:0", health):
        yield Client(access.link(team.engine.state))


def marked(where):
    return f"{where} {MARKUP}"


def echo(text):
    return f"printf '%s\\n' {shlex.quote(text)}"


def fill(team):
    """Gives a run that waits, after one objection, with a change to payments."""
    file = shlex.quote(f"{MARKUP.replace('/', '')}.py")
    code = f"def refund(order):\n    return stripe.Refund.create(order)  # {marked('diff')}"
    talk = f"{echo(marked('transcript'))}; {echo(marked('output'))} > $LOOPD_OUTPUT"
    objection = f"[ $LOOPD_ATTEMPT = 2 ] || {{ {echo(marked('objection'))}; exit 1; }}"
    team.loop(
        description=marked("description"),
        schedule="@yearly",
        detect=echo(json.dumps({"key": marked("key"), "title": marked("title")})),
        worker=f"{echo(code)} > {file}; {talk}",
        reviewer=objection,
    )
    team.loop("failing", detect=f"{echo(marked('cause'))}; exit 4")
    team.loop("scan", detect={"catalogue": ["secrets"]})
    suite = {
        "fixtures": "evals/fixtures/*",
        "worker": {"run": "cat RULES.md > answer.txt; true"},
        "trials": 1,
        "variants": {"bare": {}, "with-rules": {"files": {"RULES.md": "RULES.md"}}},
    }
    team.write(
        {
            "RULES.md": "Say please.\n",
            "evals/rules.yaml": json.dumps(suite),
            "evals/fixtures/polite/PROMPT.md": "Answer.\n",
            "evals/fixtures/polite/EVAL.yaml": "says-please: {file: answer.txt, matches: please}\n",
        }
    )
    team.tick("failing")
    team.tick("scan")
    run = team.tick()
    assert run.state == "waiting", run.detail
    lessons.add(
        team.engine.db,
        team.engine.config().policy,
        [(origin, marked("Use the logger for refunds")) for origin in "ab"],
        "test",
    )
    done = team.cli("eval", "rules")
    assert done.returncode == 0, done.stderr
    return run
