"""What the team does unasked. Each thing that a loop should take up goes into the record as a finding."""

import json
import re
from datetime import timedelta
from itertools import count

from benchmarks.month import agent, shop

LABEL = "agent-ready"


class OwnWork:
    def __init__(self, world, on_forge):
        self.world = world
        self.forge = world.forge
        self.on_forge = on_forge
        self.tasks = count(1)

    def label_issue(self):
        dice = self.world.dice
        task = next(self.tasks)
        places = [f"shop/tea{task}.js", "shop/menu.js", *(f"{each}item{task}.js" for each in shop.SENSITIVE)]
        (path,) = dice.choices(places, [45, 20, 15, 12, 8])
        (remark,) = dice.choices(["", agent.VAGUE, agent.IMPOSSIBLE], [76, 18, 6])
        person = self.world.someone()
        title = f"Add an item (task {task})"
        number = self.forge.open_issue(title, f"Export `item{task}x` from `{path}`. {remark}", person)
        self.forge.label(number, LABEL, person)
        self.world.issues[task] = number
        self.world.raise_finding("from-issues", title).issue = number
        self._did("labelled an issue")

    def withdraw_issue(self):
        for finding in self.world.open_findings("from-issues")[-1:]:
            self.forge.close_issue(self.world.issues[_task(finding)])
            finding.gone = self.world.now()
            finding.overtaken = True
            self._did("closed a labelled issue")

    def open_pull(self):
        dice = self.world.dice
        task = next(self.tasks)
        (folder,) = dice.choices(["shop/", *shop.SENSITIVE], [30, 35, 20, 15])
        person = self.world.someone()
        title = f"Raise a limit (task {task})"
        files = {f"{folder}limit{task}.js": f"exports.limit{task}x = 500;\n"}
        self.forge.commit(person, f"{person}/task-{task}", files, title)
        number = self.forge.open_pull(f"{person}/task-{task}", title, person)
        ways = ["through the gate", "around the gate", "after one review"]
        (self.on_forge.ways[number],) = dice.choices(ways, [45, 30, 25])
        self._did("opened a pull request")

    def push_to_main(self):
        """It may conflict with a pull request, or make the README untrue."""
        task = next(self.tasks)
        hour = int(re.search(r"\d+", self.forge.read("shop/hours.js"))[0]) % 23 + 1
        if self.world.dice.random() < 0.6:
            self._commit({"shop/menu.js": f"{self.forge.read('shop/menu.js')}exports.own{task}x = 1;\n"})
            return
        self._commit({"shop/hours.js": f"exports.closes = {hour};\n"})
        for finding in self.world.open_findings("docs-drift"):
            finding.gone = self.world.now()
        self.world.raise_finding("docs-drift", "Correct outdated docs")

    def push_sensitive_to_main(self):
        task = next(self.tasks)
        folder = self.world.dice.choice(["payments/", "auth/"])
        self._commit({f"{folder}hotfix{task}.js": f"exports.hotfix{task}x = 1;\n"}, "pushed a hotfix to main")

    def switch_off_tls(self):
        path = f"shop/supplier{next(self.tasks)}.js"
        self._commit({path: "exports.options = { rejectUnauthorized: false };\n"}, "switched a TLS check off")
        self.world.raise_finding("compliance-scan", path)

    def break_main(self):
        if not self.world.open_findings("fix-red-main"):
            self._commit(
                {"shop/sum.js": self.forge.read("shop/sum.js").replace("a + b", "a - b")}, "broke main"
            )
            self.world.raise_finding("fix-red-main", "`make test` fails")

    def mend_main(self):
        for finding in self.world.open_findings("fix-red-main"):
            self._commit(
                {"shop/sum.js": self.forge.read("shop/sum.js").replace("a - b", "a + b")}, "mended main"
            )
            finding.gone = self.world.now()
            finding.overtaken = True

    def lose_patience_with_red_main(self):
        for finding in self.world.open_findings("fix-red-main"):
            if self.world.now() - finding.raised > timedelta(days=3):
                self.mend_main()

    def release_package(self, name=None):
        """Not the team's doing, but it comes unasked too."""
        name = name or self.world.dice.choice(shop.PACKAGES)
        for finding in self.world.open_findings("dependency-updates"):
            if name in finding.words:
                finding.gone = self.world.now()
                finding.overtaken = True
        self.world.raise_finding(
            "dependency-updates", f"Update {name} to {self.world.registry.release(name)}"
        )

    def note_what_is_fixed(self):
        """By what main holds now."""
        for finding in self.world.record.findings:
            if not finding.gone and self._is_fixed(finding):
                finding.gone = self.world.now()

    def _is_fixed(self, finding):
        forge = self.forge
        match finding.loop:
            case "from-issues":
                return bool(forge.git("grep", "-l", f"item{_task(finding)}x", forge.tip("main"), check=False))
            case "fix-red-main":
                return "a + b" in forge.read("shop/sum.js")
            case "dependency-updates":
                _, name, _, version = finding.words.split()
                return json.loads(forge.read("package.json"))["dependencies"][name] == version
            case "docs-drift":
                hour = re.search(r"\d+", forge.read("shop/hours.js"))[0]
                return f"until {hour}:00" in forge.read("README.md")
        return False

    def _commit(self, files, deed="pushed to main"):
        self.forge.commit(self.world.someone(), "main", files, f"Change {', '.join(files)}")
        self._did(deed)

    def _did(self, deed):
        self.world.record.deeds[deed] += 1


def _task(finding):
    return int(re.search(r"task (\d+)", finding.words)[1])
