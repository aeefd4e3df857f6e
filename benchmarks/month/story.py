"""The month itself: what the seed plans for each stop of the clock, and what happens at one."""

from collections import defaultdict
from datetime import UTC, datetime, time, timedelta
from functools import partial

from benchmarks.month import ci, shop
from benchmarks.month import world as worlds
from benchmarks.month.record import FORGE_OUTAGE, KILL, VENDOR_OUTAGE
from benchmarks.month.team.in_slack import InSlack
from benchmarks.month.team.on_forge import OnForge
from benchmarks.month.team.own_work import OwnWork
from benchmarks.month.troubles import Troubles

WORKING_HOURS = (9, 11, 14, 17)
WEEKEND_HOURS = (12,)


def live(folder, seed, days, on_stop=lambda view: None):
    """Gives the record of that many days, and of one more on which the team does nothing."""
    monday = _first_day(days)
    stops = [stop for day in range(days) for stop in _stops(monday + timedelta(days=day))]
    with worlds.opened(folder, seed, monday + timedelta(hours=5)) as world:
        story = Story(world, [stop for stop in stops if stop.hour in WORKING_HOURS])
        for stop in stops:
            on_stop(story.arrive(stop))
            story.act(stop)
        story.troubles.waiting = defaultdict(list)
        for hour in (9, 12, 17):
            on_stop(story.arrive(monday + timedelta(days=days, hours=hour)))
            ci.run_on_new_commits(world)
        return world.record


def _first_day(days):
    """A Monday in the past, so that Gitea's and Slack's own times are never earlier than loopd's."""
    latest = datetime.combine(datetime.now(UTC), time(), UTC) - timedelta(days=days + 2)
    return latest - timedelta(days=latest.weekday())


def _stops(day):
    return [day + timedelta(hours=hour) for hour in (WORKING_HOURS if day.weekday() < 5 else WEEKEND_HOURS)]


class Story:
    def __init__(self, world, working_stops):
        self.world = world
        self.working_stops = working_stops
        self.in_slack = InSlack(world)
        self.on_forge = OnForge(world)
        self.work = OwnWork(world, self.on_forge)
        self.troubles = Troubles(world, self.on_forge)
        self.planned = defaultdict(list)
        self._plan_work()
        self._plan_troubles()
        self.work.release_package(shop.PACKAGES[0])
        self.work.label_issue()
        world.revive()
        world.daemon.settle()

    def _plan_work(self):
        work = self.work
        each_week = {
            work.label_issue: 5,
            work.open_pull: 3,
            work.push_to_main: 2,
            work.release_package: 1.5,
            work.break_main: 0.7,
            work.mend_main: 0.7,
            work.withdraw_issue: 0.5,
            work.push_sensitive_to_main: 0.5,
            work.switch_off_tls: 0.5,
        }
        weeks = len(self.working_stops) / (5 * len(WORKING_HOURS))
        for deed, times in each_week.items():
            count = max(round(times * weeks), 1)
            for index in range(count):
                self._plan(deed, index / count, (index + 1) / count)

    def _plan_troubles(self):
        troubles = self.troubles
        dice = self.world.dice
        mishaps = [(FORGE_OUTAGE, "forge write"), (VENDOR_OUTAGE, "worker's turn"), (KILL, "forge write")]
        if len(self.working_stops) > 5 * len(WORKING_HOURS):
            mishaps += [(FORGE_OUTAGE, "worker's turn"), (VENDOR_OUTAGE, "Slack post")]
            mishaps += [(KILL, moment) for moment in troubles.waiting]
        for kind, moment in mishaps:
            self._plan(troubles.plan(kind, moment), 0, 0.7)
        self._plan(troubles.expect_push_in_mid_round, 0, 0.5)
        self._plan(troubles.commit_dump, 0.35, 0.45)
        self._plan(troubles.rewrite_main, 0.5, 0.6)
        traveller, leaver = dice.sample(list(worlds.PEOPLE), 2)
        self._plan(partial(troubles.go_on_holiday, traveller), 0.2, 0.4)
        self._plan(partial(troubles.come_back, traveller), 0.6, 0.8)
        self._plan(partial(troubles.leave, leaver), 0.4, 0.8)

    def _plan(self, deed, earliest, latest):
        """Between those shares of the way through."""
        share = self.world.dice.uniform(earliest, latest)
        self.planned[self.working_stops[int(share * len(self.working_stops))]].append(deed)

    def arrive(self, stop):
        """The clock jumps, and loopd does what has come due. Gives what people then see."""
        world = self.world
        if not any(each.due > world.now() for each in world.open_findings("weekly-report")):
            world.raise_finding("weekly-report", "What changed this week")
        world.move_to(stop)
        self.troubles.may_strike = True
        world.daemon.jump(world.now())
        world.daemon.settle()
        self.troubles.may_strike = False
        self.troubles.live_through()
        return world.look()

    def act(self, stop):
        world = self.world
        if stop in self.working_stops:
            self.on_forge.read(world.record.views[-1])
            self.in_slack.read()
            self.work.note_what_is_fixed()
            self.work.lose_patience_with_red_main()
        for deed in self.planned[stop]:
            deed()
        world.forge.note_landings()
        ci.run_on_new_commits(world)
