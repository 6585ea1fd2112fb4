"""Number tags: tokens that stand for arithmetic on the target index's price."""

import math
from collections.abc import Iterable

from trainable.corpus.features import WINDOWS
from trainable.corpus.prepared import Floats

CLOSING_HOUR = 15


def tag(operation: str) -> str:
    return f'<yen val="{operation}"/>'


def tag_values(price: float, close: float) -> dict[str, int]:
    """The twelve tags' values, in the order that settles ties."""
    # Rounded, or 20000.1 - 19900.1 could be truncated to 99.
    change = round(abs(price - close), 6)
    values = {}
    for name, value, units in (("Δ", change, (10, 100)), ("z", price, (100, 1000, 10000))):
        values[tag(name)] = int(value)
        for direction, rounded in (("down", math.floor), ("up", math.ceil)):
            for unit in units:
                values[tag(f"{name}-round-{direction}-{unit}")] = rounded(value / unit) * unit
    return values


def nearest_tag(number: int, values: dict[str, int]) -> str:
    return min(values, key=lambda name: abs(values[name] - number))


def previous_close(prices: Floats, hour: int) -> float:
    """0 if it is unknown, since that is the padding of a list that was short."""
    # Once the market has closed, the newest close is today's.
    place = WINDOWS["short"] + (hour >= CLOSING_HOUR)
    return float(prices[place]) if place < len(prices) else 0.0


def fill_numbers(tokens: Iterable[str], prices: Floats, hour: int) -> list[str]:
    """Replace tags by amounts in yen. prices: the target's raw short window, then its long one."""
    price, close = float(prices[0]), previous_close(prices, hour)
    values = tag_values(price, close) if price and close else {}
    return [f"{values[token]}円" if token in values else token for token in tokens]
