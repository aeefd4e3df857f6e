"""What a model call costs. genai-prices holds the vendors' lists, and is slow to import."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from loopd import clock
from loopd.agents.usage import Usage
from loopd.config.settings import Price

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

HIGH = Price(input=15, output=75, cache_read=1.5, cache_write=30)
"""For a model whose price is not known."""
_SELLERS = (None, "openai", "aws")
"""None lets a name choose its own vendor. Bedrock has names of its own."""


class Cost(NamedTuple):
    dollars: float
    is_known: bool


def cost_of(usage: Usage, prices: Mapping[str, Price], asked: str = "") -> Cost:
    """`asked` is the model that the request named, which a gateway may answer under another name."""
    names = [_bare(name) for name in (usage.model, asked) if name]
    own = {_bare(name): price for name, price in prices.items()}
    for name in names:
        if name in own:
            return Cost(_at(own[name], usage), is_known=True)
    for name in names:
        if listing := _listing(name):
            if listing.model.id in own:
                return Cost(_at(own[listing.model.id], usage), is_known=True)
            return Cost(_as_listed(listing, usage), is_known=True)
    return Cost(_at(HIGH, usage), is_known=False)


def _bare(name: str) -> str:
    """Without a provider before it, or Claude Code's [1m] after it."""
    return name.lower().rpartition("/")[2].partition("[")[0]


def _at(price: Price, usage: Usage) -> float:
    read = price.input if price.cache_read is None else price.cache_read
    write = price.input if price.cache_write is None else price.cache_write
    total = usage.input * price.input + usage.output * price.output
    total += usage.cache_read * read + usage.cache_write * write
    return total / 1_000_000


@lru_cache(maxsize=256)
def _listing(name: str) -> "PriceCalculation | None":
    import genai_prices

    for seller in _SELLERS:
        try:
            found = genai_prices.calc_price(genai_prices.Usage(input_tokens=1000), name, provider_id=seller)
        except (LookupError, ValueError):
            continue
        if found.total_price:  # Some models are listed without a price.
            return found
    return None


def _as_listed(listing: "PriceCalculation", usage: Usage) -> float:
    import genai_prices

    # Some prices rise with a call's size, so a sum is priced as that many average calls.
    calls = max(usage.calls, 1)
    call = _average(usage, calls)
    counts = genai_prices.Usage(
        input_tokens=call.input + call.cache_read + call.cache_write,
        cache_read_tokens=call.cache_read,
        cache_write_tokens=call.cache_write,
        cache_write_1h_tokens=call.cache_write_1h,
        output_tokens=call.output,
        web_searches=call.web_searches,
    )
    priced = listing.model.calc_price(
        counts,
        listing.provider,
        genai_request_timestamp=clock.now(),
        price_context={"service_tier": usage.service_tier, "speed": usage.speed},
    )
    return float(priced.total_price) * calls


def _average(usage: Usage, calls: int) -> Usage:
    return replace(
        usage,
        input=usage.input // calls,
        cache_read=usage.cache_read // calls,
        cache_write=usage.cache_write // calls,
        cache_write_1h=usage.cache_write_1h // calls,
        output=usage.output // calls,
        web_searches=usage.web_searches // calls,
    )
