"""Whether a webhook came from someone who has its secret, in any forge's way of showing that."""

import base64
import hmac
import os
from collections.abc import Mapping

from loopd.clock import now

MAX_AGE_SECONDS = 300
SHORTEST_SECRET = 16


def secret_in(variable: str | None) -> str:
    """Empty unless it holds one that is too long to guess."""
    secret = os.environ.get(variable or "", "").strip()
    return secret if len(secret) >= SHORTEST_SECRET else ""


def is_signed(headers: Mapping[str, str], body: bytes, secret: str) -> bool:
    """The strongest proof that was sent decides. With no secret, nothing is signed."""
    if not secret:
        return False
    sent = {name.lower(): value for name, value in headers.items()}
    if "webhook-signature" in sent:
        return _is_signed_with_time(sent, body, secret)
    digest = hmac.digest(_bytes(secret), body, "sha256").hex()
    expected = {
        "x-hub-signature-256": f"sha256={digest}",
        "x-gitea-signature": digest,
        "x-gitlab-token": secret,
    }
    for name, proof in expected.items():
        if name in sent:
            return _same(sent[name], proof)
    return False


def _is_signed_with_time(sent: dict[str, str], body: bytes, secret: str) -> bool:
    """GitLab's signing token, which follows Standard Webhooks."""
    timestamp = sent.get("webhook-timestamp", "")
    try:
        age = int(now().timestamp()) - int(timestamp)
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        return False
    if not key or abs(age) > MAX_AGE_SECONDS:
        return False
    message = _bytes(f"{sent.get('webhook-id', '')}.{timestamp}.") + body
    proof = "v1," + base64.b64encode(hmac.digest(key, message, "sha256")).decode()
    return any(_same(each, proof) for each in sent["webhook-signature"].split())


def _same(sent: str, proof: str) -> bool:
    return hmac.compare_digest(_bytes(sent), _bytes(proof))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
