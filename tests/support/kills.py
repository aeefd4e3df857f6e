"""A daemon that gets SIGKILL at the worst moments: when an effect has happened, and it has yet to hear so.

LOOPD_TEST_KILLS=100 repeats each storm, with other dice, until they have made that many kills between them.
"""

import math
import os
import random
import shlex
import time
from collections import Counter
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import RLock, Thread, Timer

import psutil
from sqlmodel import col

from loopd.audit.export import verify_log
from loopd.clock import now
from loopd.store.tables import Job

KILLS_IN_ALL_STORMS = 16
"""For one seed, as a rule. Two that are planned may fall together."""
SEEDS = range(math.ceil(int(os.environ.get("LOOPD_TEST_KILLS", "1")) / KILLS_IN_ALL_STORMS))

# It tells the storm of each branch that moves, and refuses a push that is not to happen.
_HOOK = """#!/bin/bash
while read old new ref; do
    case $ref in {branches}) ;; *) continue;; esac
    kind="later push"
    [[ $old =~ ^0+$ ]] && kind="first push"
    [[ $new =~ ^0+$ ]] && kind="deletion"
    {tell} {moment} "$kind" "$ref $new" || exit 1
done
"""
_TELL = """#!/bin/bash
exec 3<>/dev/tcp/127.0.0.1/{port}
printf '%s\\t%s\\t%s\\n' "$@" >&3
read answer <&3
test "$answer" = go
"""


class Storm:
    """`expected` says how many effects of each kind there are to be.

    For each kind, dice choose one at which the daemon dies unanswered. They choose two more of any kind:
    it dies just before the one, and at some moment after the other.
    """

    def __init__(self, team, seed, expected):
        self.team = team
        self.expected = expected
        self.dice = random.Random(seed)
        self.plan = {("unanswered", kind, self.dice.randrange(count)) for kind, count in expected.items()}
        every_effect = [(kind, index) for kind, count in expected.items() for index in range(count)]
        self.plan |= {(moment, *self.dice.choice(every_effect)) for moment in ("before", "later")}
        self.effects = Counter()
        """By kind, and what tells one from another."""
        self.unanswered = set()
        self.kills = 0
        self.process = None
        self.timers = []
        self.lock = RLock()
        self.server = ThreadingTCPServer(("127.0.0.1", 0), _Listener)
        self.server.storm = self
        script = _executable(team.root.parent / "tell", _TELL.format(port=self.server.server_address[1]))
        self.tell = shlex.quote(str(script))
        """A command that takes `before` or `after`, a kind, and which effect it is."""

    def __enter__(self):
        Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def watch_pushes(self, git_dir, branches="refs/heads/loopd/*"):
        for name, moment in ("pre-receive", "before"), ("post-receive", "after"):
            _executable(
                git_dir / "hooks" / name, _HOOK.format(branches=branches, tell=self.tell, moment=moment)
            )

    def before(self, kind):
        """False if the effect is not to happen."""
        with self.lock:
            if not self._is_planned("before", kind):
                return True
            self._kill()
            return False

    def after(self, kind, which):
        with self.lock:
            if self._is_planned("unanswered", kind):
                self.unanswered.add(kind)
                self._kill()
            if self._is_planned("later", kind):
                self.timers.append(Timer(self.dice.uniform(0, 0.3), self._kill))
                self.timers[-1].start()
            self.effects[kind, which] += 1

    def _is_planned(self, moment, kind):
        planned = (moment, kind, self._by_kind()[kind])
        is_planned = planned in self.plan
        self.plan.discard(planned)
        return is_planned

    def _by_kind(self):
        return Counter(kind for kind, _ in self.effects.elements())

    def _kill(self):
        with self.lock:
            if self.process and self.process.poll() is None:
                self.process.kill()
                self.process.wait()
                self.kills += 1

    def blow(self, stories, env=None, seconds=240):
        """Restart the daemon whenever it dies, until each story has ended.

        A story is a generator: what people do, with a `yield` of each condition that they wait for.
        """
        deadline = time.monotonic() + seconds
        waiting = {story: next(story) for story in stories}
        while True:
            with self.team.daemon(env, started=self._aim_at) as daemon:
                while daemon.poll() is None:
                    if not waiting and self._is_calm():
                        return
                    stuck = [f"{story.__name__}:{story.gi_frame.f_lineno}" for story in waiting]
                    assert time.monotonic() < deadline, f"Still waiting at {stuck}, after {self._by_kind()}."
                    with self.lock:
                        assert not self._by_kind() - Counter(self.expected), self.effects.most_common(3)
                    _advance(waiting)
                    time.sleep(0.1)

    def _aim_at(self, process):
        with self.lock:
            self.process = process

    def _is_calm(self):
        """What the last kill interrupted has been done again, which was its chance to repeat an effect."""
        with self.lock:
            if any(timer.is_alive() for timer in self.timers):
                return False
            is_unfinished = col(Job.lease).is_not(None) | (col(Job.not_before) <= now())
            unfinished = self.team.rows(Job, is_unfinished, col(Job.kind).not_in(["tick", "watch"]))
            return not unfinished and self.process.poll() is None

    def check(self):
        print(f"{self.kills} kills; effects: {dict(self._by_kind())}")
        for kind in self.expected | self._by_kind():
            made = [which for each, which in self.effects.elements() if each == kind]
            assert len(made) == len(set(made)) == self.expected.get(kind), "\n".join([kind, *made])
        assert self.unanswered == self.expected.keys(), "Some kind of effect met no kill."
        here = str(self.team.root.parent)
        assert not [each for each in psutil.process_iter(["cwd"]) if here in (each.info["cwd"] or "")]
        with self.team.engine.db.read() as session:
            verify_log(session, [])


def _advance(waiting):
    for story in list(waiting):
        try:
            while waiting[story]():
                waiting[story] = next(story)
        except StopIteration:
            del waiting[story]


def _executable(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


class _Listener(StreamRequestHandler):
    def handle(self):
        moment, kind, which = self.rfile.readline().decode().strip().split("\t")
        if moment == "after":
            self.server.storm.after(kind, which)
        elif not self.server.storm.before(kind):
            return
        self.wfile.write(b"go\n")
