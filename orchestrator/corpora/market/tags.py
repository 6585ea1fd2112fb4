"""Number tags: tokens that stand for arithmetic on the target index's price."""

import math
import re
from collections.abc import Iterable, Mapping
from decimal import ROUND_DOWN, ROUND_HALF_UP, ROUND_UP, Decimal
from unicodedata import east_asian_width

from orchestrator.corpora.market.features import WINDOWS
from trainable.corpus.prepared import Floats

CLOSING_HOUR = 15
YEN = "円"
TAG = r'<yen val="[^"]*"/>'
MAX_PLACES = 12
ROUNDINGS = {"round": ROUND_HALF_UP, "round-down": ROUND_DOWN, "round-up": ROUND_UP}
_DECIMAL_STEP = re.compile(rf'-0\.(\d{{1,{MAX_PLACES}}})"')


def tag(operation: str) -> str:
    return f'<yen val="{operation}"/>'


def is_tag(token: str) -> bool:
    return token.startswith("<yen val=")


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


def exact_values(price: float, close: float, places: int) -> dict[str, Decimal]:
    """The values of the tags for an amount with so many decimals, in the order that settles ties.

    >>> exact_values(14.95, 14.53, 1)['<yen val="z-round-down-0.1"/>']
    Decimal('14.9')
    """
    step = f"{Decimal(1).scaleb(-places):f}"
    if places == 0:
        values = {name: Decimal(value) for name, value in tag_values(price, close).items()}
        # The twelve cut decimals off, so none of them makes 15 of 14.95.
        return values | _rounded(price, close, 0, {f"round-{step}": ROUND_HALF_UP})
    operations = {f"{name}-{step}": rounding for name, rounding in ROUNDINGS.items()}
    return _rounded(price, close, places, operations)


def cent_values(price: float, close: float) -> dict[str, Decimal]:
    """The values of the two tags for an amount that is written like 147円80銭."""
    return _rounded(price, close, 2, {"cents": ROUND_HALF_UP})


def _rounded(
    price: float, close: float, places: int, operations: Mapping[str, str]
) -> dict[str, Decimal]:
    # In decimal arithmetic, or 1.005 would be rounded to 1.00.
    latest = Decimal(str(price))
    previous = Decimal(str(close))
    values = {}
    for name, value in (("Δ", abs(latest - previous)), ("z", latest)):
        for operation, rounding in operations.items():
            whole = value.scaleb(places).to_integral_value(rounding)
            values[tag(f"{name}-{operation}")] = whole.scaleb(-places)
    return values


def nearest_tag(number: int | Decimal, values: Mapping[str, int | Decimal]) -> str:
    return min(values, key=lambda name: abs(values[name] - Decimal(number)))


def previous_close(prices: Floats, hour: int) -> float:
    """The close that a move is measured from. It is 0, a short list's padding, if unknown."""
    # Once the market has closed, the newest close is today's.
    place = WINDOWS["short"] + (1 if hour >= CLOSING_HOUR else 0)
    return float(prices[place]) if place < len(prices) else 0.0


def fill_tags(
    tokens: Iterable[str], price: float, close: float, unit: str, *, grouped: bool = True
) -> list[str]:
    """Replace tags by amounts. A Japanese unit is part of its tag; any other is a word.

    grouped: whether to write 4,512 rather than 4512, which with a Japanese unit is never done.

    >>> fill_tags([tag("z"), tag("z-round-0.01"), tag("Δ-round-0.01")], 4512.58, 4510.08, "")
    ['4,512', '4,512.58', '2.50']
    >>> fill_tags([tag("z"), tag("Δ-cents")], 19852.2, 20000, "円")
    ['19852円', '147円80銭']
    """

    def filled(token: str) -> str:
        value = cent_values(price, close).get(token)
        if value is not None:
            whole, cents = f"{value:.2f}".split(".")
            return f"{whole}{unit}{cents}{'銭' if unit == YEN else 'セント'}"
        step = _DECIMAL_STEP.search(token)
        places = len(step[1]) if step else 0
        value = exact_values(price, close, places).get(token)
        if value is None:
            return token
        if is_wide(unit):
            return f"{value:.{places}f}{unit}"
        return f"{value:,.{places}f}" if grouped else f"{value:.{places}f}"

    if not (price and close):
        return list(tokens)
    return [filled(token) if is_tag(token) else token for token in tokens]


def is_wide(text: str) -> bool:
    """Whether it starts with a character of a script that has no spaces."""
    return bool(text) and east_asian_width(text[0]) in ("W", "F")
