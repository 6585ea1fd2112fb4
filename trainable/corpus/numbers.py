"""Number tags: tokens that stand for arithmetic on the target index's price."""

import math
from collections.abc import Iterable

from trainable.corpus.features import WINDOWS
from trainable.corpus.prepared import Floats

CLOSING_HOUR = 15


def tag(operation: str) -> str:
    return f'<yen val="{operation}"/>'


def tag_values(price: float, previous_close: float) -> dict[str, int]:
    """The twelve tags' values, in the order that settles ties."""
    # Rounded, or 20000.1 - 19900.1 could be truncated to 99.
    change = round(abs(price - previous_close), 6)
    values = {}
    for name, value, units in (("Δ", change, (10, 100)), ("z", price, (100, 1000, 10000))):
        values[tag(name)] = int(value)
        for direction, rounded in (("down", math.floor), ("up", math.ceil)):
            for unit in units:
                values[tag(f"{name}-round-{direction}-{unit}")] = rounded(value / unit) * unit
    return values


def nearest_tag(number: int, values: dict[str, int]) -> str:
    return min(values, key=lambda name: abs(values[name] - number))


def fill_numbers(tokens: Iterable[str], prices: Floats, hour: int) -> list[str]:
    """Replace tags by amounts in yen. prices: the target's raw short window, then its long one."""
    closes = prices[WINDOWS["short"] :]
    # Once the market has closed, the newest close is today's.
    price, previous_close = float(prices[0]), float(closes[int(hour >= CLOSING_HOUR)])
    # Zero is the padding of a list that was empty.
    values = tag_values(price, previous_close) if price and previous_close else {}
    return [f"{values[token]}円" if token in values else token for token in tokens]
