"""Where a step's model calls go, and with which key."""

import os
from string import Template

from pydantic import ValidationError

from loopd.agents.adapter import Adapter
from loopd.agents.vendors import VENDORS, Vendor
from loopd.config.settings import Gateway
from loopd.errors import LoopdError
from loopd.steps.proxy.access import Upstream
from loopd.steps.proxy.meter import Meter
from loopd.steps.task import Task

_SUBSCRIPTION_TOKEN = "sk-ant-oat"


def upstream_for(task: Task, adapter: Adapter) -> Upstream | None:
    """None where the CLI is to use its own login."""
    provider = adapter.provider(task.step.model)
    vendor = VENDORS[provider]
    named = task.settings.upstreams.get(provider) or _from_environment(vendor)
    gateway = named or Gateway(url=vendor.url)
    key_variable = gateway.key_env or vendor.key_variable
    key = task.key or _variable(key_variable)
    if key.startswith(_SUBSCRIPTION_TOKEN):
        cause = f"{key_variable} holds a subscription's login, which loopd may not relay."
        raise LoopdError(f"{cause} Use an API key, or the CLI's own login with sandbox: host.")
    if key:
        return Upstream(
            vendor,
            gateway.url,
            key,
            Meter(task.allowance, task.settings.prices),
            online=task.is_online,
            key_variable=key_variable,
            auth=gateway.auth,
            headers=_filled_in(gateway.headers),
        )
    if named:
        otherwise = "to any value if the upstream needs none"
    elif task.is_sealed:
        otherwise = "or use its own login with sandbox: host"
    else:
        return None
    fix = f"Set {key_variable} in loopd's environment, {otherwise}."
    raise LoopdError(f"{task.step.agent} has no key. {fix}")


def _from_environment(vendor: Vendor) -> Gateway | None:
    """The gateway that the vendor's own CLI would use."""
    url = _variable(vendor.url_variable)
    if not url:
        return None
    try:
        if vendor.token_variable and _variable(vendor.token_variable):
            return Gateway(url=url, key_env=vendor.token_variable, auth="bearer")
        return Gateway(url=url)
    except ValidationError:
        fix = "Start it with https://, or unset it."
        raise LoopdError(f"{vendor.url_variable} is not a URL. {fix}") from None


def _filled_in(headers: dict[str, str]) -> dict[str, str]:
    filled = {}
    for name, text in headers.items():
        template = Template(text)
        values = {each: _variable(each) for each in template.get_identifiers()}
        if unset := [each for each, value in values.items() if not value]:
            cause = f"The header {name} in upstreams needs {unset[0]}, which is not set."
            raise LoopdError(f"{cause} Set it in loopd's environment.")
        filled[name.lower()] = template.safe_substitute(values)
    return filled


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
