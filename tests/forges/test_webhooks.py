import base64
import hashlib
import hmac

import pytest

from loopd.clock import now
from loopd.forges.webhooks import is_signed

KEY = b"a key of the tests"
SECRET = "whsec_" + base64.b64encode(KEY).decode()
BODY = b'{"action": "opened"}'


def signatures():
    digest = hmac.new(SECRET.encode(), BODY, hashlib.sha256).hexdigest()
    time = int(now().timestamp())
    timed = base64.b64encode(hmac.new(KEY, f"7.{time}.".encode() + BODY, hashlib.sha256).digest()).decode()
    return [
        {"X-Hub-Signature-256": f"sha256={digest}"},
        {"X-Gitea-Signature": digest},
        {"webhook-id": "7", "webhook-timestamp": str(time), "webhook-signature": f"v1,old v1,{timed}"},
    ]


def test_a_signature_holds_only_for_its_body_and_secret():
    for headers in signatures():
        assert is_signed(headers, BODY, SECRET)
        assert not is_signed(headers, BODY + b" ", SECRET)
        assert not is_signed(headers, BODY, "another secret")


def test_gitlabs_plain_token_counts_unless_a_signature_fails():
    token = {"X-Gitlab-Token": SECRET}
    assert is_signed(token, BODY, SECRET)
    assert not is_signed(token | {"X-Gitea-Signature": "00"}, BODY, SECRET)


def test_an_old_delivery_cannot_be_sent_again(clock):
    headers = signatures()[-1]
    clock.advance(minutes=6)
    assert not is_signed(headers, BODY, SECRET)


@pytest.mark.parametrize(
    ("headers", "secret"),
    [
        ({}, SECRET),
        ({"X-Gitlab-Token": ""}, ""),
        ({"X-Hub-Signature-256": "é\udc80"}, SECRET),
        ({"webhook-signature": "v1,", "webhook-timestamp": "soon"}, SECRET),
    ],
)
def test_what_is_missing_or_malformed_is_not_signed(headers, secret):
    assert not is_signed(headers, BODY, secret)
