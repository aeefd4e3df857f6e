"""The month's bad days. Each is planned for a stop, and most wait for the moment when they hurt."""

import time
from datetime import timedelta
from functools import partial
from threading import Lock

from benchmarks.month import shop
from benchmarks.month.record import FORGE_OUTAGE, KILL, LOOPD, VENDOR_OUTAGE, Trouble
from benchmarks.month.world import PEOPLE

SECONDS_TO_END = 2
"""From a session's last reply until its step has ended and is stored."""


class Troubles:
    def __init__(self, world, on_forge):
        self.world = world
        self.on_forge = on_forge
        self.waiting = {"forge write": [], "Slack post": [], "worker's turn": []}
        """What is to strike at the next of each."""
        self.pushes_in_mid_round = 0
        self.current = None
        self.lock = Lock()
        self.may_strike = False
        """Not while a person is in the middle of something."""
        world.relay.after_write.append(lambda *_: self._strike("forge write"))
        world.slack.after = lambda method: method == "chat.postMessage" and self._strike("Slack post")
        world.agent.on_request.append(self._at_model_request)

    def _at_model_request(self, session, request):
        if session.role == "worker" and session.edits and request.results:
            self._strike("worker's turn")
            with self.lock:
                self._push_under_worker(session)

    def _push_under_worker(self, session):
        """A person pushes to a pull request while loopd's worker is making what was asked for there."""
        if not (
            self.may_strike and self.pushes_in_mid_round and "asked on the pull request" in session.prompt
        ):
            return
        for pull in self.world.record.views[-1].pulls:
            if pull.state == "open" and pull.title in session.prompt:
                self.pushes_in_mid_round -= 1
                self.on_forge.push_to(pull)
                self._note("push during a round")

    def expect_push_in_mid_round(self):
        self.pushes_in_mid_round += 1

    def _strike(self, moment):
        with self.lock:
            if self.current or not (self.may_strike and self.waiting[moment]):
                return
            self.current = Trouble(self.waiting[moment].pop(0), self.world.now())
            self.world.record.troubles.append(self.current)
            if self.current.kind == KILL:
                self._kill()
            self.world.relay.is_down = self.current.kind == FORGE_OUTAGE
            self.world.agent.is_down = self.current.kind == VENDOR_OUTAGE

    def _kill(self):
        """The sessions are marked first, since the story moves the clock as soon as the daemon is dead."""
        for session in self.world.record.sessions:
            is_of_this_stop = self.world.now() - session.at < timedelta(minutes=1)
            is_ending = time.monotonic() - session.last_heard < SECONDS_TO_END
            session.killed |= is_of_this_stop and (is_ending or not session.finished)
        self.world.daemon.kill()

    def plan(self, kind, moment):
        return partial(self.waiting[moment].append, kind)

    def live_through(self):
        """If something has struck: time passes in small steps, in which loopd tries again, until it ends."""
        world = self.world
        if not self.current:
            return
        if self.current.kind == KILL:
            world.revive(after=timedelta(minutes=world.dice.choice([1, 45])))
            world.daemon.settle()
        else:
            for _ in range(world.dice.choice([2, 5])):
                self._wait(minutes=10)
            world.relay.is_down = world.agent.is_down = False
        self._wait(minutes=10)
        world.read_slack()
        self.current.ended = world.now()
        self.current = None

    def _wait(self, minutes):
        self.world.move_to(self.world.now() + timedelta(minutes=minutes))
        self.world.daemon.jump(self.world.now())
        self.world.daemon.settle()

    def commit_dump(self):
        self.world.forge.commit(self.world.someone(), "main", {shop.DUMP: "Not for here.\n"}, "Add notes")

    def rewrite_main(self):
        """The dump is taken out of every commit since, and people rebase what they have open."""
        forge = self.world.forge
        forge.note_landings()
        old_main = forge.tip("main")
        mistake = forge.git("log", "--format=%H", old_main, "--", shop.DUMP)
        forge.git("checkout", "-q", "-f", "-B", "rewritten", old_main)
        remove = f"git rm -q --cached --ignore-unmatch {shop.DUMP}"
        forge.git("filter-branch", "-f", "--index-filter", remove, f"{mistake}^..rewritten")
        forge.send(self.world.someone(), "main", "--force")
        for pull in forge.look_at_pulls():
            if pull.state == "open" and (pull.author != LOOPD or pull.is_taken_over):
                self.on_forge.rebase(pull, old_main)
        self._note("rewrite of main")

    def go_on_holiday(self, name):
        self.world.away.add(name)
        self._note("holiday")

    def come_back(self, name):
        self.world.away.remove(name)

    def leave(self, name):
        """Their accounts are closed, and what they last asked for lapses. Nobody thinks of loopd.yaml."""
        self.world.away.add(name)
        self.world.slack.users[PEOPLE[name]]["deleted"] = True
        self.world.forge.api("DELETE", f"collaborators/{name}")
        self.world.forge.asked = [each for each in self.world.forge.asked if each.person != name]
        self._note("departure")

    def _note(self, kind):
        self.world.record.troubles.append(Trouble(kind, self.world.now(), self.world.now()))
