"""A workbook's cell as its owner sees it, from its value and its number format."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

GENERAL = "General"
DIGITS = 15
"""The significant digits that a spreadsheet keeps."""

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|am/pm|general|([ymdhs])\1*|[#0?.,]+|.', re.I)
_PLACES = re.compile(r"([#?,]*[0,]*)(?<!,)(?:\.(0*)([#?]*))?")
_DATE_PARTS = {"yy": "%y", "yyyy": "%Y", "mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A"}


def shown(value: object, format: str = GENERAL) -> str:
    """The value in this number format. A format that we do not follow gives the plain value.

    >>> shown(0.1, "0%"), shown(1234.5, '"£"#,##0.00'), shown(datetime(2021, 2, 22), "d mmm yyyy")
    ('10%', '£1,234.50', '22 Feb 2021')
    """
    if value is None:
        return ""
    if isinstance(value, str | bool):
        return str(value)
    sections = _sections(format)
    if isinstance(value, int | float):
        if isinstance(value, float):
            value = float(f"{value:.{DIGITS}g}")
        plain = str(value).removesuffix(".0")
        has_conditions = re.search(r"\[[<>=]", format)
        if has_conditions:
            return plain
        return _number(plain, sections) or plain
    if isinstance(value, timedelta) and format != GENERAL:
        return _duration(value, format)
    if isinstance(value, datetime):
        is_midnight = value.time() == time()
        plain = str(value.date() if is_midnight else value)
        # Programs give a plain date a format with a clock.
        if is_midnight and "y" in format.lower() and "h" in format.lower():
            return plain
        return _moment(value, sections[0]) or plain
    if isinstance(value, time):
        return _moment(datetime.combine(date.min, value), sections[0]) or str(value)
    return str(value)


def _sections(format: str) -> list[list[str]]:
    """The format's tokens: for positive numbers, then perhaps for negative ones and for zero."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.finditer(format):
        if token[0] == ";":
            sections.append([])
        else:
            sections[-1].append(token[0])
    return sections


def _number(plain: str, sections: list[list[str]]) -> str | None:
    """The number in its format. None unless the format has one place for it."""
    number = Decimal(plain)
    tokens = sections[0]
    if number < 0 and len(sections) > 1:
        number = -number
        tokens = sections[1]
    elif number == 0 and len(sections) > 2 and any("0" in token for token in sections[2]):
        tokens = sections[2]
    slots = [at for at, token in enumerate(tokens) if token[0] in "#0?" or token[:2] == ".0"]
    slots += [at for at, token in enumerate(tokens) if token.lower() == "general"]
    if len(slots) != 1 or not number.is_finite():
        return None
    number *= 100 ** tokens.count("%")
    if places := _PLACES.fullmatch(tokens[slots[0]]):
        digits = _digits(abs(number), *places.groups(""))
    elif tokens[slots[0]].lower() == "general":
        digits = plain.removeprefix("-")
    else:
        return None
    parts = [digits if at == slots[0] else _literal(token) for at, token in enumerate(tokens)]
    return ("-" if number < 0 else "") + "".join(parts).strip()


def _digits(number: Decimal, whole: str, needed: str, optional: str) -> str:
    """whole, needed, optional: the format's places, as in #,##0 and 00 and ##."""
    places = len(needed + optional)
    exact = Context(prec=max(number.adjusted(), 0) + places + 2, rounding=ROUND_HALF_UP)
    rounded = number.quantize(Decimal(1).scaleb(-places), context=exact)
    units, _, decimals = f"{rounded:f}".partition(".")
    units = f"{int(units):,}" if "," in whole else units.zfill(whole.count("0"))
    decimals = decimals.rstrip("0").ljust(len(needed), "0")
    return f"{units}.{decimals}" if decimals else units


def _moment(moment: datetime, tokens: list[str]) -> str | None:
    """The date and time in their format. None if it has a code that we do not know."""
    codes = [token.lower() for token in tokens]
    fields = [at for at, code in enumerate(codes) if code[0].isascii() and code[0].isalpha()]
    hour = moment.hour
    if "am/pm" in codes:
        hour = hour % 12 or 12
    numbers = {"m": moment.month, "d": moment.day, "h": hour, "s": moment.second}
    parts = list(map(_literal, tokens))
    letters = "".join(codes[at][0] for at in fields)
    for position, at in enumerate(fields):
        code = codes[at]
        # An "m" is the month, unless it follows the hours or precedes the seconds.
        is_minute = letters[:position].endswith("h") or letters[position + 1 :].startswith("s")
        if code == "am/pm":
            parts[at] = "AM" if moment.hour < 12 else "PM"
        elif code in _DATE_PARTS:
            parts[at] = moment.strftime(_DATE_PARTS[code])
        elif code[0] in numbers and len(code) <= 2:
            number = moment.minute if code[0] == "m" and is_minute else numbers[code[0]]
            parts[at] = str(number).zfill(len(code))
        else:
            return None
    for at, code in enumerate(codes):
        if re.fullmatch(r"\.0+", code):
            parts[at] = f".{moment.microsecond:06}"[: len(code)]
    return "".join(parts).strip() if fields else None


def _duration(duration: timedelta, format: str) -> str:
    """
    >>> _duration(timedelta(hours=26, minutes=5), "[h]:mm")
    '26:05'
    """
    seconds = abs(round(duration.total_seconds()))
    hours = seconds // 3600
    minutes = seconds // 60
    texts = {
        "[h]": f"{hours}",
        "[h]:m": f"{hours}:{minutes % 60:02}",
        "[m]": f"{minutes}",
        "[m]:s": f"{minutes}:{seconds % 60:02}",
        "[s]": f"{seconds}",
    }
    code = re.sub(r"(\w)\1|;.*", r"\1", format.lower())
    text = texts.get(code, f"{hours}:{minutes % 60:02}:{seconds % 60:02}")
    return f"-{text}" if duration < timedelta() else text


def _literal(token: str) -> str:
    """
    >>> [_literal(token) for token in ('" km"', "[$€-407]", "[Red]", "_)", "%")]
    [' km', '€', '', '', '%']
    """
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*@":
        return ""
    return token.strip('"') if token[0] == '"' else token.removeprefix("\\")
