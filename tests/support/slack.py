"""A strict stand-in for Slack's Web API and Socket Mode, with its limits, scopes and tokens.

with FakeSlack() as slack:
    team.settings(**slack.settings())
    with team.daemon(slack.env):
        message = slack.card()                   # waits for a message with buttons
        slack.click(AIKO, message, "approve")    # gives the private answer

A request that Slack would call malformed, and a late acknowledgement, fail the test when the `with` ends.
"""

import asyncio
import itertools
import json
import re
import time
from collections import defaultdict
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread

from aiohttp import WSMsgType, web

import loopd
from tests.support.team import eventually

BOT_TOKEN, APP_TOKEN = "xoxb-1-stand-in-for-a-bot", "xapp-1-stand-in-for-an-app"
TEAM, BOT = "T1", "UBOT"
GENERAL, PAYMENTS_ROOM, LOOP_ROOM = "C1", "C2", "C3"
AIKO, BEN, CARA, DAN, GUEST, OUTSIDER = "UAIKO", "UBEN", "UCARA", "UDAN", "UGUEST", "UOUTSIDER"
GROUP = "S1"
MANIFEST = json.loads((Path(loopd.__file__).parent / "slack/manifest.json").read_text())

_SCOPES = {
    "chat": "chat:write",
    "files": "files:write",
    "users.info": "users:read",
    "users.conversations": "channels:read",
    "usergroups": "usergroups:read",
    "conversations.info": "channels:read",
    "conversations": "channels:history",
}
_RICH = {"text": "text", "link": "url", "user": "user_id", "usergroup": "usergroup_id", "date": "format"}
_MALFORMED = {"invalid_blocks", "msg_blocks_too_long", "msg_too_long", "no_text", "invalid_arguments"}


class No(Exception):
    """Slack's `ok: false`."""

    def __init__(self, error, **more):
        self.reply = {"ok": False, "error": error, **more}


def _require(condition, error="invalid_blocks", **more):
    if not condition:
        raise No(error, **more)


def _walk(value):
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _walk(child)


def _check_label(label, limit):
    _require(label["type"] == "plain_text" and 1 <= len(label["text"]) <= limit)


def _check_input(element):
    if element["type"] in ("static_select", "radio_buttons"):
        _require(1 <= len(element["options"]) <= (100 if element["type"] == "static_select" else 10))
        for option in element["options"]:
            _check_label(option["text"], 75)
            _require(isinstance(option["value"], str) and len(option["value"]) <= 150)
    elif element["type"] != "datepicker":
        _require(element["type"] == "plain_text_input" and element["max_length"] <= 3000)


def _filled(element, value):
    if "options" in element:
        return {"selected_option": next(each for each in element["options"] if each["value"] == value)}
    return {"selected_date" if element["type"] == "datepicker" else "value": value or None}


def _check_block(block):
    _require(block["type"] in ("rich_text", "actions", "input") and len(block.get("block_id", "")) <= 255)
    if block["type"] == "input":
        _check_label(block["label"], 2000)
        _check_input(block["element"])
    elif block["type"] == "actions":
        _require(1 <= len({each["action_id"] for each in block["elements"]}) == len(block["elements"]) <= 25)
        for button in block["elements"]:
            _check_label(button["text"], 75)
            _require(len(button["value"]) <= 2000 and button.get("style") in (None, "primary", "danger"))
    else:
        for part in block["elements"]:
            _require(
                re.fullmatch("rich_text_(section|quote|preformatted)", part["type"]) and part["elements"]
            )
            _require(all(each.get(_RICH.get(each["type"])) for each in part["elements"]))


def _check_blocks(blocks, most=50):
    ids = [block["block_id"] for block in blocks if "block_id" in block]
    _require(1 <= len(blocks) <= most and len(ids) == len(set(ids)))
    for block in blocks:
        _check_block(block)
    _require(len(json.dumps(blocks, ensure_ascii=False).encode()) <= 13_000, "msg_blocks_too_long")


def check_message(body):
    _require(body.get("text"), "no_text")
    _require(len(body["text"]) <= 4000, "msg_too_long")
    _check_blocks(body["blocks"])


def shown(blocks):
    """Blocks as a person reads them."""
    words = []
    for each in _walk(blocks):
        if each.get("type", "").startswith("rich_text_"):
            words.append("\n")
        elif each.get("type") in ("user", "usergroup"):
            words.append("@" + each[_RICH[each["type"]]])
        elif each.get("type") in _RICH:
            words.append(each.get("text") or each.get("url") or each["fallback"])
    return "".join(words).strip()


@dataclass
class Message:
    channel: str
    ts: str
    text: str = ""
    blocks: list = field(default_factory=list)
    thread_ts: str | None = None
    files: dict = field(default_factory=dict)
    """Text by name."""
    user: str = BOT

    @property
    def shown(self):
        return shown(self.blocks)

    @property
    def buttons(self):
        return {each["action_id"]: each["value"] for each in self.elements("button")}

    @property
    def pinged(self):
        """Everyone and everything that Slack would notify."""
        named = [each[_RICH[kind]] for kind in ("user", "usergroup") for each in self.elements(kind)]
        return named + re.findall(r"<[@!]([^>|]+)", self.text)

    def elements(self, kind):
        return [each for each in _walk(self.blocks) if each.get("type") == kind]


class FakeSlack:
    def __init__(self):
        self.env = {"SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN}
        self.scopes = set(MANIFEST["oauth_config"]["scopes"]["bot"])
        self.revoked = set()
        self.users = {user: {"team_id": TEAM} for user in (AIKO, BEN, CARA, DAN)} | {
            GUEST: {"team_id": TEAM, "is_restricted": True},
            BOT: {"team_id": TEAM, "is_bot": True},
            OUTSIDER: {"team_id": "T2"},
        }
        self.groups = {GROUP: [CARA]}
        names = {GENERAL: "general", PAYMENTS_ROOM: "payments", LOOP_ROOM: "loop"}
        self.channels = {key: {"id": key, "name": name, "is_member": True} for key, name in names.items()}
        self.messages, self.calls, self.faults, self.dialled = [], [], [], []
        self.down = False
        """Every request gets a 503 page."""
        self.files_down = False
        """Only the host that takes uploads is out of reach, as behind a firewall."""
        self.pace = 0
        """Seconds that must pass between posts to one channel. Slack's own is about 1."""
        self.page_size = 200
        self.other_connections = 0
        self.before = lambda method: None
        """Called, in a thread, ahead of each API call; `after` once it has taken effect."""
        self.after = lambda method: None
        self.sockets, self._silent = [], set()
        self._next = defaultdict(list)
        self._ids = itertools.count(1)
        self._tickets, self._triggers, self._acks, self._answers = set(), {}, {}, {}
        self._uploads, self._last_post = {}, {}

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, failure, *_):
        self.drop()
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        assert failure or not self.faults, self.faults

    def settings(self, **approvers):
        """Keys for loopd.yaml. Aiko and Ben approve; Cara is in GROUP; Dan is listed nowhere."""
        return {
            "slack": {"channel": GENERAL, "api_url": f"{self.url}/api/"},
            "people": {"aiko": {"slack": AIKO}, "ben": {"slack": BEN}, "cara": {"slack": CARA}},
            "approvers": {"default": {"who": ["aiko", "ben"]}, **approvers},
        }

    # What people see.

    def posted(self, channel=None):
        return [each for each in self.messages if not each.thread_ts and channel in (None, each.channel)]

    def thread(self, message):
        return [each for each in self.messages if each.thread_ts == message.ts]

    def files(self, message):
        return [(name, text) for each in self.thread(message) for name, text in each.files.items()]

    def card(self, channel=None):
        """Wait for a message with buttons, and give the newest."""
        return eventually(lambda: [each for each in self.posted(channel) if each.buttons])[-1]

    # What people do.

    def click(self, user, message, action, value=None):
        """Gives the private answer, or the form that opens. `value` is for a button that has gone."""
        trigger, (url, answer) = f"trigger-{next(self._ids)}", self._response_url()
        self._triggers[trigger] = time.monotonic(), answer
        pressed = {"type": "button", "action_id": action, "value": value or message.buttons[action]}
        place = {"channel_id": message.channel, "message_ts": message.ts}
        payload = {"type": "block_actions", "container": place, "actions": [pressed], **self._who(user)}
        payload["message"] = {"ts": message.ts, "text": message.text, "blocks": message.blocks}
        self.send("interactive", payload | {"trigger_id": trigger, "response_url": url})
        return answer.result(30)

    def submit(self, user, form, text, **others):
        """Gives the private answer, or the error that the form shows. `text` is its reason."""
        values = {}
        for block in form["blocks"]:
            value = {"reason": text, **others}.get(block["block_id"])
            assert value or block.get("optional"), "Slack would not submit this."
            values[block["block_id"]] = {block["element"]["action_id"]: _filled(block["element"], value)}
        answer = self._answers[form["_url"]] = Future()
        view = form | {"state": {"values": values}}
        reply = self.send("interactive", {"type": "view_submission", "view": view, **self._who(user)})
        return reply["errors"]["reason"] if reply else answer.result(30)

    def command(self, user, text):
        url, answer = self._response_url()
        who = {"user_id": user, "team_id": TEAM, "channel_id": GENERAL}
        self.send("slash_commands", {"command": "/loopd", "text": text, "response_url": url, **who})
        return answer.result(30)

    def send(self, kind, payload):
        """Send an envelope to the newest connection, and give the payload of its acknowledgement."""
        socket, _ = eventually(lambda: self.sockets[-1:])[0]
        envelope = {"type": kind, "envelope_id": f"envelope-{next(self._ids)}", "payload": payload}
        ack = self._acks[envelope["envelope_id"]] = Future()
        self.sent_at = time.time()
        self._run(socket.send_json(envelope | {"accepts_response_payload": True}))
        return ack.result(3)

    # Bad days.

    def fail_next(self, method, *failures):
        """Each is an error's name, seconds for a 429, or "lost": it takes effect, with no reply.

        For the method "upload", which is the file's host, each is an HTTP status.
        """
        self._next[method] += failures

    def drop(self):
        for _, transport in list(self.sockets):
            self._loop.call_soon_threadsafe(transport.abort)
        self.sockets.clear()

    def fall_silent(self):
        self._silent |= {socket for socket, _ in self.sockets}
        self.sockets.clear()

    def disconnect(self, reason):
        for socket, _ in list(self.sockets):
            self._run(socket.send_json({"type": "disconnect", "reason": reason}))

    # The server.

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(30)

    def _who(self, user):
        return {
            "user": {"id": user, "team_id": self.users.get(user, {}).get("team_id")},
            "team": {"id": TEAM},
        }

    def _response_url(self):
        url = f"{self.url}/answer/{next(self._ids)}"
        self._answers[url] = Future()
        return url, self._answers[url]

    async def _start(self):
        app = web.Application(client_max_size=2**30)
        app.router.add_post("/api/{method}", self._api)
        app.router.add_post("/answer/{id}", self._answer)
        app.router.add_post("/upload/{id}", self._upload)
        app.router.add_get("/socket/{ticket}", self._socket)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _socket(self, request):
        self.dialled.append(request.match_info["ticket"])
        if self.down or request.match_info["ticket"] not in self._tickets:
            return web.Response(status=503)
        self._tickets.remove(request.match_info["ticket"])
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        count = len(self.sockets) + 1 + self.other_connections
        await socket.send_json({"type": "hello", "num_connections": count})
        self.sockets.append((socket, request.transport))
        async for frame in socket:
            if frame.type == WSMsgType.PING and socket not in self._silent:
                await socket.pong(frame.data)
            elif frame.type == WSMsgType.TEXT:
                self._acks.pop(frame.json()["envelope_id"]).set_result(frame.json().get("payload"))
        self.sockets[:] = [each for each in self.sockets if each[0] is not socket]
        return socket

    async def _answer(self, request):
        body = await request.json()
        try:
            check_message(body)
            _require(
                body["replace_original"] is False and body["response_type"] == "ephemeral", "not_private"
            )
        except No as no:
            self.faults.append(no.reply)
        self._answers[str(request.url)].set_result(shown(body["blocks"]))
        return web.Response(text="ok")

    async def _upload(self, request):
        if self.files_down:
            return web.Response(status=503)
        if self._next["upload"]:
            await request.read()
            return web.Response(status=self._next["upload"].pop(0))
        self._uploads[request.match_info["id"]]["data"] = await request.read()
        return web.Response(text="OK")

    async def _api(self, request):
        method = request.match_info["method"]
        is_json = request.content_type == "application/json"
        body = await request.json() if is_json else dict(await request.post())
        self.calls.append(method)
        await asyncio.to_thread(self.before, method)
        failure = self._next[method].pop(0) if self._next[method] else self._throttle(method, body)
        if self.down:
            return web.Response(status=503, text="<html>Something is up.</html>", content_type="text/html")
        if isinstance(failure, int):
            limited = {"ok": False, "error": "ratelimited"}
            return web.json_response(limited, status=429, headers={"retry-after": str(failure)})
        try:
            _require(failure in (None, "lost"), failure)
            self._authorise(method, request.headers.get("Authorization", "").removeprefix("Bearer "))
            reply = {"ok": True, **getattr(self, method.replace(".", "_"))(body)}
        except No as no:
            reply = no.reply
            if reply["error"] in _MALFORMED and not failure:
                self.faults.append((method, reply, body))
        await asyncio.to_thread(self.after, method)
        if failure == "lost":
            request.transport.abort()
        return web.json_response(reply, headers={"x-oauth-scopes": ",".join(self.scopes)})

    def _throttle(self, method, body):
        if method == "chat.postMessage" and self.pace:
            if time.monotonic() - self._last_post.get(body["channel"], 0) < self.pace:
                return 1
            self._last_post[body["channel"]] = time.monotonic()
        return None

    def _authorise(self, method, token):
        _require(token in (BOT_TOKEN, APP_TOKEN), "invalid_auth" if token else "not_authed")
        _require(token not in self.revoked, "token_revoked")
        _require((token == APP_TOKEN) == (method == "apps.connections.open"), "not_allowed_token_type")
        scope = _SCOPES.get(method) or _SCOPES.get(method.partition(".")[0])
        _require(not scope or scope in self.scopes, "missing_scope", needed=scope)

    def _channel(self, key, by_name=False):
        named = (each for each in self.channels.values() if by_name and each["name"] == key.removeprefix("#"))
        channel = self.channels.get(key) or next(named, None)
        _require(channel, "channel_not_found")
        _require(channel["is_member"], "not_in_channel")
        _require(not channel.get("is_archived"), "is_archived")
        return channel["id"]

    def add(self, channel, **content):
        self.messages.append(Message(channel, f"{int(time.time())}.{next(self._ids):06}", **content))
        return self.messages[-1]

    def _page(self, key, items, body):
        start = int(body.get("cursor") or 0)
        end = start + min(int(body.get("limit", 100)), self.page_size)
        return {key: items[start:end], "response_metadata": {"next_cursor": str(end) * (end < len(items))}}

    def _history(self, messages, body):
        recent = [vars(each) for each in messages if float(each.ts) > float(body.get("oldest", 0))]
        return self._page("messages", recent, body)

    # The methods.

    def auth_test(self, _):
        return {"url": "https://shop.example/", "team_id": TEAM, "user_id": BOT, "bot_id": "B1"}

    def apps_connections_open(self, _):
        self._tickets.add(ticket := str(next(self._ids)))
        return {"url": f"{self.url.replace('http', 'ws')}/socket/{ticket}"}

    def chat_postMessage(self, body):
        channel = self._channel(body["channel"], by_name=True)
        check_message(body)
        _require(body.get("unfurl_links") is body.get("unfurl_media") is False, "invalid_arguments")
        message = self.add(channel, text=body["text"], blocks=body["blocks"], thread_ts=body.get("thread_ts"))
        return {"channel": channel, "ts": message.ts}

    def chat_update(self, body):
        found = [each for each in self.posted(self._channel(body["channel"])) if each.ts == body["ts"]]
        _require(found, "message_not_found")
        _require(found[0].user == BOT, "cant_update_message")
        check_message(body)
        found[0].text, found[0].blocks = body["text"], body["blocks"]
        return {"channel": body["channel"], "ts": body["ts"]}

    def conversations_history(self, body):
        return self._history(self.posted(self._channel(body["channel"]))[::-1], body)

    def conversations_replies(self, body):
        parent = [each for each in self.posted(self._channel(body["channel"])) if each.ts == body["ts"]]
        _require(parent, "thread_not_found")
        return self._history(parent + self.thread(parent[0]), body)

    def conversations_info(self, body):
        _require(body["channel"] in self.channels, "channel_not_found")
        return {"channel": self.channels[body["channel"]]}

    def users_conversations(self, body):
        return self._page("channels", [each for each in self.channels.values() if each["is_member"]], body)

    def users_info(self, body):
        _require(body["user"] in self.users, "user_not_found")
        return {"user": {"id": body["user"], **self.users[body["user"]]}}

    def usergroups_users_list(self, body):
        _require(body["usergroup"] in self.groups, "no_such_subteam")
        return {"users": self.groups[body["usergroup"]]}

    def views_open(self, body):
        _require(body["trigger_id"] in self._triggers, "invalid_trigger_id")
        (made, answer), view = self._triggers.pop(body["trigger_id"]), body["view"]
        _require(time.monotonic() - made < 3, "expired_trigger_id")
        _require(len(view["private_metadata"]) <= 3000, "invalid_arguments")
        _check_label(view["title"], 24)
        _check_label(view["submit"], 24)
        _check_blocks(view["blocks"], 100)
        answer.set_result(view | {"_url": next(url for url, each in self._answers.items() if each is answer)})
        return {"view": view}

    def files_getUploadURLExternal(self, body):
        _require(int(body["length"]) >= 1, "invalid_arguments")
        _require("snippet_type" not in body or int(body["length"]) <= 2**20, "snippet_too_large")
        self._uploads[key := f"F{next(self._ids)}"] = body
        return {"file_id": key, "upload_url": f"{self.url}/upload/{key}"}

    def files_completeUploadExternal(self, body):
        given = json.loads(body["files"])
        uploads = [self._uploads.pop(each["id"]) for each in given]
        _require(all(len(each["data"]) == int(each["length"]) for each in uploads), "invalid_arguments")
        files = {each["filename"]: each["data"].decode() for each in uploads}
        self.add(self._channel(body["channel_id"]), thread_ts=body.get("thread_ts"), files=files)
        return {"files": given}
