"""What the team does about open pull requests, loopd's and its own."""

from benchmarks.month import ci, shop
from benchmarks.month.forge import Ask
from benchmarks.month.record import LOOPD, Vote

ATTENTION = 0.6


class OnForge:
    def __init__(self, world):
        self.world = world
        self.forge = world.forge
        self.ways = {}
        """How the author of each of the team's pull requests means to land it, by number."""

    def read(self, view):
        for pull in sorted(view.pulls, key=lambda each: each.title):
            if pull.state != "open" or self.forge.tip(pull.branch) != pull.head:
                continue
            if self.world.dice.random() > ATTENTION:
                continue
            if pull.author == LOOPD and not pull.is_taken_over:
                self._review(pull)
            else:
                self._see_to_own(pull)

    def _review(self, pull):
        dice = self.world.dice
        if pull.is_owed_an_answer:
            if dice.random() < 0.15:
                self.push_to(pull)
        elif pull.has_last_word and (pull.conflicts or pull.ci == "failure"):
            self._close(pull, "closed a pull request of loopd's")
        elif (pull.ci, pull.gate) == ("success", "success"):
            choices = [self._accept, self._request_changes, self._command, self.push_to, self._turn_down]
            dice.choices(choices, [58, 14, 14, 6, 8])[0](pull)

    def _accept(self, pull):
        if not self.forge.conflicts(pull.head):
            self._approve(pull, self.world.someone())
            self._merge(pull, "merged a pull request of loopd's")

    def _request_changes(self, pull):
        path = self._signed_file(pull)
        lines = [(path, 1, "Add a comment here.")]
        person = self._asker(pull, "asked for changes in a review")
        self.forge.review(pull.number, "changes-requested", "Nearly there.", lines, person)

    def _command(self, pull):
        person = self._asker(pull, "wrote a /loopd comment")
        self.forge.comment(pull.number, "/loopd Say why in a comment.", person)

    def _asker(self, pull, deed):
        person = self.world.someone()
        self.forge.asked.append(Ask(pull.number, person, self.world.now()))
        self.world.record.deeds[deed] += 1
        return person

    def _turn_down(self, pull):
        self._close(pull, "closed a pull request of loopd's")

    def push_to(self, pull, deed="pushed to a branch of loopd's"):
        path = self._signed_file(pull)
        text = self.forge.read(path, pull.head) + f"// Touched up at {self.world.now():%d %H:%M}.\n"
        person = pull.author if pull.author != LOOPD else self.world.someone()
        self.forge.commit(person, pull.branch, {path: text}, "Touch it up")
        self.world.record.deeds[deed] += 1

    def _signed_file(self, pull):
        return self._paths(pull)[-1]

    def _paths(self, pull):
        return self.forge.git("diff", "--name-only", f"{self.forge.tip('main')}...{pull.head}").split()

    def _see_to_own(self, pull):
        way = self.ways.get(pull.number, "through the gate")
        if pull.author in self.world.away:
            return
        if self.forge.conflicts(pull.head):
            self._close(pull, "gave up a pull request")
        elif pull.ci == "failure":
            self._mend_ci(pull)
        elif pull.gate == "failure" and self.world.dice.random() < 0.6:
            self.push_to(pull, "pushed again after a no at the gate")
        elif pull.gate == "failure":
            self._close(pull, "gave up a pull request")
        elif pull.ci and pull.gate == "success":
            is_sensitive = any(map(shop.domain_of, self._paths(pull)))
            self._merge(pull, f"merged its own {'sensitive ' * is_sensitive}change through the gate")
        elif pull.ci and pull.gate == "pending" and way != "through the gate":
            if way == "after one review":
                self._approve(pull, self.world.someone(but=[pull.author]))
            self._merge(pull, f"merged its own sensitive change {way}")

    def _mend_ci(self, pull):
        """Run it again, and if that does not help, start from today's main."""
        ci.run(self.world, pull.head)
        if self.forge.ci[pull.head] == "failure" and not self.world.record.views[-1].main_is_red:
            self.rebase(pull, self.forge.tip("main"))

    def rebase(self, pull, old_main):
        person = pull.author if pull.author in self.world.present else self.world.someone()
        head = self.forge.tip(pull.branch)
        self.forge.git("checkout", "-q", "-f", "--detach", head)
        done = self.forge.git("rebase", "--onto", self.forge.tip("main"), old_main, by=person, check=False)
        if done is None:
            self.forge.git("rebase", "--abort")
        if self.forge.git("rev-parse", "HEAD") == head:
            self._close(pull, "gave up a pull request")
        else:
            self.forge.send(person, pull.branch, "--force")

    def _approve(self, pull, person):
        if person:
            self.forge.api(
                "POST", f"pulls/{pull.number}/reviews", person, event="APPROVED", commit_id=pull.head
            )
            self.world.record.votes.append(Vote(self.world.now(), person, self.forge.diff(pull.head)))

    def _merge(self, pull, deed):
        self.forge.merge(pull.number, self.world.dice.choice(["merge", "squash"]))
        self.world.record.deeds[deed] += 1

    def _close(self, pull, deed):
        self.forge.close(pull.number)
        self.forge.closed_by_person[pull.number] = self.world.now()
        self.world.record.deeds[deed] += 1
