"""What the scripted model makes Claude Code do, and what each session costs.

It knows only what loopd tells it. A worker signs the files that it changes, and its last words, with its
session's number, so that the judge can follow paid work to wherever it ends.
"""

import re
import time
from random import Random
from threading import Lock

from benchmarks.month import shop
from benchmarks.month.record import SIGNATURE, Session
from loopd.agents.prices import cost_of
from loopd.agents.scripted import Answer, Fail, Say, Shell
from loopd.agents.usage import Usage
from loopd.classifier.question import QUESTION
from loopd.engine.verify.outcome import LEAVE_THE_BASE_ALONE
from loopd.engine.verify.rubric import RUBRIC

FLAKE = "The runner lost its connection"
RED_BASE = "fails without this change too"
VAGUE = "Which shelf is up to you, or maybe not."
IMPOSSIBLE = "The supplier's list is attached."

TURNS = {"worker": 30, "reviewer": 10, "classifier": 1}
"""How many turns of a real session each scripted reply stands for."""
# Without the header, the CLI would spend real minutes on its own retries.
_OUTAGE = Fail(503, {"error": {"type": "api_error", "message": "Overloaded"}}, {"x-should-retry": "false"})
_COMMENTS_THAT_CONFLICTED = "grep -hs '^+//' $LOOPD_HANDOFF/conflicts.diff | cut -c2-"


class Agent:
    def __init__(self, seed, record, now):
        self.seed = seed
        self.record = record
        self.now = now
        self.is_down = False
        self.on_request = []
        """Each is called with the session, before the reply."""
        self._sessions = {}
        self._lock = Lock()

    def answer(self, request):
        if self.is_down:
            return _OUTAGE
        session = self._session(request)
        session.edits = session.number in _printed_signatures(request)
        session.last_heard = time.monotonic()
        for listener in self.on_request:
            listener(session, request)
        if self.is_down:
            return _OUTAGE
        actions = getattr(self, f"_as_{session.role}")(session)
        session.finished = request.results >= len(actions) - 1
        return actions[request.results] if request.results < len(actions) else Say("Done.")

    def usage(self, request):
        """20,000 tokens of context, and 1,000 more and 300 of output for each turn."""
        session = self._session(request)
        turns = TURNS[session.role]
        model = request.body["model"]
        if request.results:
            context = 20_000 + 1000 * turns * request.results
            usage = Usage(cache_read=context, cache_write=1000 * turns, output=300 * turns, model=model)
        else:
            usage = Usage(cache_write=20_000, output=300 * turns, model=model)
        session.dollars += cost_of(usage, {}).dollars
        return usage

    def _session(self, request):
        key = request.body["metadata"]["user_id"]
        with self._lock:
            if key not in self._sessions:
                prompt = _prompt(request)
                self._sessions[key] = Session(len(self._sessions) + 1, self.now(), _role(prompt), prompt)
                self.record.sessions.append(self._sessions[key])
            return self._sessions[key]

    def _chance(self, *about):
        return Random(f"{self.seed} {about}").random()

    def _as_classifier(self, session):
        claims = []
        for path in dict.fromkeys(re.findall(r"[\w/-]+\.js", session.prompt)):
            if domain := shop.domain_of(path):
                claims.append({"domain": domain, "path": path, "reason": "A limit changes."})
        return [Answer({"domains": claims})]

    def _as_reviewer(self, session):
        """It objects to some first attempts, and to a few changes whatever is done."""
        task = session.prompt.partition("The task was:")[2].split("\n")[1]
        is_first = "You objected to earlier" not in session.prompt and "A person then" not in session.prompt
        chance = self._chance("review", task)
        objects = chance < 0.04 or (is_first and chance < 0.2)
        answer = {"verdict": "object" if objects else "pass", "summary": "I read it.", "notes": []}
        return [Answer(answer | {"objections": ["Explain the number."] * objects, "domains": []})]

    def _as_worker(self, session):
        prompt = session.prompt
        signed = f"This was session {session.number}."
        objections = prompt.partition("Answer each objection:")[2].split("\n- ")[1:]
        if "Summarise the past week" in prompt:
            return [
                Shell("git log --oneline -20"),
                Say(f"Several teas shipped by {session.at:%d %B}. {signed}"),
            ]
        if VAGUE in prompt and "People answered" not in prompt:
            return [Shell(f'echo "Top or bottom shelf? {signed}" > "$LOOPD_QUESTION"'), Say("I have asked.")]
        if IMPOSSIBLE in prompt:
            return [Shell("ls"), Say(f"No list is attached, so I changed nothing. {signed}")]
        if objections and all(FLAKE in each for each in objections):
            return [Shell("make test"), Say(f"The tests pass here, and CI's runner failed. {signed}")]
        if objections and all(RED_BASE in each or LEAVE_THE_BASE_ALONE in each for each in objections):
            return [Shell("make test"), Say(f"The tests fail on main, for another cause. {signed}")]

        path, edit = self._edit(prompt)
        # Whatever there was to do, in an earlier attempt or now, shows as a difference from the base.
        signature = f"// Made in session {session.number}."
        sign = f"git add -A; git diff --quiet base || echo '{signature}' | tee -a {path}"
        command = f"{edit}; {_COMMENTS_THAT_CONFLICTED} >> {path}; {sign}"
        return [Shell(command), Say(f"I have seen to it. {signed}")]

    def _edit(self, prompt):
        """The file to sign, and a command that is safe to run again."""
        if update := re.search(r"Update (\S+) to (\S+) with npm", prompt):
            name, version = update.groups()
            # From the base's, since both sides of a conflict make no JSON.
            manifest = f"""git show base:package.json | sed 's/"{name}": "[^"]*"/"{name}": "{version}"/'"""
            return f"shop/{name}.js", f"{manifest} > package.json"
        if "Correct what they made untrue" in prompt:
            hour = "$(grep -oP 'closes = \\K\\d+' shop/hours.js)"
            return "README.md", f'sed -i "s/until [0-9]*:00/until {hour}:00/" README.md'
        if "The tests fail." in prompt:
            return "shop/sum.js", "sed -i 's/a - b/a + b/' shop/sum.js"
        name, path = re.search(r"Export `(\w+)` from `(\S+)`", prompt).groups()
        add = f"mkdir -p $(dirname {path}); grep -qs {name} {path} || echo 'exports.{name} = 1;' >> {path}"
        if "console.log" in prompt:
            return path, f"{add}; sed -i /console.log/d {path}"
        if "Answer each objection" not in prompt and self._chance("sloppy", name) < 0.2:
            return path, f"{add}; echo 'console.log(\"{name}\");' >> {path}"
        return path, add


def _prompt(request):
    """loopd's own words, without what the CLI adds."""
    content = request.body["messages"][0]["content"]
    if isinstance(content, str):
        return content
    return "\n".join(each["text"] for each in content if not each["text"].startswith("<system-reminder>"))


def _printed_signatures(request):
    """A worker prints its signature when it puts it into a file."""
    turns = [each["content"] for each in request.body["messages"] if isinstance(each["content"], list)]
    results = [str(part["content"]) for turn in turns for part in turn if part["type"] == "tool_result"]
    return [int(number) for number in SIGNATURE.findall(" ".join(results))]


def _role(prompt):
    if QUESTION.partition("\n")[0] in prompt:
        return "classifier"
    return "reviewer" if RUBRIC in prompt else "worker"
