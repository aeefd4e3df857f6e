"""loopd.yaml."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from loopd.config.classifier import TeamsClassifier
from loopd.config.commit import Commit
from loopd.config.schema import (
    Channel,
    Count,
    Dollars,
    Many,
    Model,
    Name,
    Seconds,
    Text,
    Url,
    Variable,
    Zone,
    invalid,
    matching,
)
from loopd.config.step import Sandbox, SandboxField
from loopd.errors import choices

SLACK_USER = r"[UW][A-Z0-9]+"
SLACK_GROUP = r"S[A-Z0-9]+"
Provider = Literal["anthropic", "openai", "google"]
Address = Annotated[
    str,
    BeforeValidator(lambda value: "off" if str(value).lower() in ("off", "false", "no") else value),
    matching(
        r"off|(\[[\da-f:]+\]|[\w.-]+):([1-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d)", "is not HOST:PORT or off."
    ),
]


class Slack(Model):
    channel: Channel
    """Where messages go, unless a loop or an approvers entry names its own."""
    api_url: Url = "https://slack.com/api/"


class Person(Model):
    slack: Annotated[str, matching(SLACK_USER, "is not a Slack member id, such as U0123.")] | None = None
    login: Text | None = None
    """The person's account on loopd's machine."""
    forge: Text | None = None
    """Their login on the forge."""


class Approvers(Model):
    who: Annotated[Many[Text], Field(min_length=1)]
    """Names from `people`, Slack member ids (U…) and Slack user groups (S…)."""
    quorum: Count = 1
    """How many different people must approve."""
    independent: bool = False
    """Whoever asked for the run does not count."""
    channel: Channel | None = None


class Budget(Model):
    runs_per_day: Count = 200
    dollars_per_day: Dollars = 200
    tokens_per_day: Count | None = None
    """Applies only where it is set. Tokens read from the cache count in full."""


Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(Model):
    """In US dollars for a million tokens."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    """Default: as `input`."""
    cache_write: Rate | None = None
    """Default: as `input`."""


Auth = Literal["bearer", "x-api-key", "x-goog-api-key", "api-key"]
HeaderName = Annotated[str, matching(r"[A-Za-z0-9_-]+", "is not a header's name.")]
HeaderValue = Annotated[str, matching(r"[ -~]*", "is not one line of ASCII.")]


class Gateway(Model):
    url: Url
    key_env: Variable | None = None
    """The variable that holds its key. Default: the vendor's, such as ANTHROPIC_API_KEY."""
    auth: Auth | None = None
    """bearer, or the header that takes the key. Default: as the vendor takes it."""
    headers: dict[HeaderName, HeaderValue] = {}
    """Added to each call. $NAME stands for a variable of loopd's environment."""


def _bare_url(value: Any) -> Any:
    return {"url": value} if isinstance(value, str) else value


GatewayField = Annotated[Gateway, BeforeValidator(_bare_url, json_schema_input_type=Gateway | str)]


class Forge(Model):
    kind: Literal["github", "gitea", "gitlab"]
    api_url: Url | None = None
    """Default: worked out from the repository's URL."""
    token_env: Variable | None = None
    """The variable that holds the token. Default: GITHUB_TOKEN, GITEA_TOKEN or GITLAB_TOKEN."""
    app_id: Count | None = None
    """Sign in as this GitHub App, in place of a token."""
    private_key_env: Variable | None = None
    """The variable that holds the App's private key. Default: GITHUB_APP_KEY."""

    @model_validator(mode="after")
    def _signs_in_one_way(self) -> Self:
        if self.app_id and self.kind != "github":
            raise invalid("Only GitHub has Apps. Remove app_id, and use a token.", "app_id")
        if self.app_id and self.token_env:
            raise invalid("An App gets its own tokens. Remove token_env or app_id.", "token_env")
        if self.private_key_env and not self.app_id:
            raise invalid("This key is for a GitHub App. Add its app_id.", "private_key_env")
        return self


# The CLIs join a server's name to a tool's with _, and split it there again.
ServerName = Annotated[
    str, matching(r"[a-z][a-z0-9-]{0,29}", "is not a name. Use small letters, digits and -.")
]
ToolName = Annotated[str, matching(r"[\w./-]{1,128}", "is not a tool's name. List each one in full.")]


class ToolServer(Model):
    url: Url
    """An MCP server that speaks streamable HTTP."""
    token_env: Variable | None = None
    """The variable that holds its bearer token, which stays outside the sandbox."""
    allow: Annotated[Many[ToolName], Field(min_length=1)]
    """The only tools that an agent sees, and can call."""


class Settings(Model):
    timezone: Zone = "UTC"
    sandbox: SandboxField = Sandbox()
    concurrency: Annotated[int, Field(ge=1, le=256)] = 4
    """How many detectors and runs work at once on each node."""
    database: Text | None = None
    """Default: SQLite under .loopd/. LOOPD_DATABASE overrides it."""
    web: Address = "127.0.0.1:8470"
    """Where the dashboard listens, or off."""
    public_url: Url | None = None
    """The dashboard's address as people reach it, for links in Slack."""
    slack: Slack | None = None
    people: dict[Name, Person] = {}
    approvers: dict[Name, Approvers] = {}
    """By domain, with `default` for the rest. Omitted, and no Slack: whoever owns .loopd/ decides."""
    approval_expiry: Annotated[Seconds, Field(gt=0)] = 7 * 86400
    """An approval that nobody decides in this time is a no."""
    remind_every: Annotated[Seconds, Field(ge=1)] = 86400
    classifier: TeamsClassifier | None = None
    """What reads each proposal for domains that the rules miss, or off. Default: each loop's own agent."""
    limits: Budget = Budget()
    """For all loops together."""
    prices: dict[Text, Price] = {}
    """By model, for one whose price loopd does not know, or that costs you less."""
    upstreams: dict[Provider, GatewayField] = {}
    """Where the proxy sends model calls: a gateway or a local model, in place of the vendor."""
    forges: dict[Text, Forge] = {}
    """By host name, for pull requests. github.com needs no entry."""
    tools: dict[ServerName, ToolServer] = {}
    """MCP servers, for the steps that name them."""
    commit: Commit = Commit()
    """The author, message and signature of each proposal."""
    loop_folders: Many[Text] = []
    """Folders that hold further loops, beside loops/."""
    keep_transcripts: Seconds = 30 * 86400

    @model_validator(mode="after")
    def _people_are_distinct(self) -> Self:
        for key in ("slack", "login", "forge"):
            owners: dict[str, str] = {}
            for name, person in self.people.items():
                account = getattr(person, key) or ""
                if key == "forge":
                    account = account.casefold()
                if account and owners.setdefault(account, name) != name:
                    raise invalid(
                        f"This is {owners[account]}'s account too. List each person once.", "people", name
                    )
        return self

    @model_validator(mode="after")
    def _someone_can_approve(self) -> Self:
        if (self.slack or self.approvers) and "default" not in self.approvers:
            at = "approvers" if self.approvers else "slack"
            raise invalid("Nobody is listed to decide. Add approvers: {default: {who: [...]}}.", at)
        for domain, approvers in self.approvers.items():
            groups = [who for who in approvers.who if self.is_group(who)]
            people = {self.person(slack=who) for who in approvers.who if who not in groups}
            for who in people - set(self.people):
                if not re.fullmatch(SLACK_USER, who):
                    fix = f"Add them under people, or use a Slack id. {choices(who, self.people)}"
                    raise invalid(f"{who} is not a known person. {fix}", "approvers", domain, "who")
            if approvers.quorum > len(people) and not groups:
                raise invalid("The quorum is more than the people listed.", "approvers", domain, "quorum")
        return self

    def approvers_for(self, domain: str) -> Approvers | None:
        """None where nobody is listed, and the owner of the state folder decides."""
        return self.approvers.get(domain) or self.approvers.get("default")

    def is_group(self, who: str) -> bool:
        return who not in self.people and bool(re.fullmatch(SLACK_GROUP, who))

    def person(self, *, slack: str = "", login: str = "", forge: str = "") -> str:
        """The one name that an account counts under."""
        for name, person in self.people.items():
            if (slack and person.slack == slack) or (login and person.login == login):
                return name
            if forge and (person.forge or "").casefold() == forge.casefold():
                return name
        if forge:
            return f"forge:{forge}"
        return slack or f"login:{login}"

    def forge_login(self, name: str) -> str:
        """A name that `people` does not give one for is taken for a login."""
        person = self.people.get(name)
        return person.forge if person and person.forge else name

    def sandbox_for(self, own: Sandbox) -> Sandbox:
        sandbox = own.over(self.sandbox)
        return sandbox if sandbox.kind else sandbox.model_copy(update={"kind": "docker"})
