"""Sizes and times, as people say them."""


def size(count: float) -> str:
    """
    >>> [size(count) for count in (40, 2.5e6, 3.21e10)]
    ['1 kB', '2 MB', '32.1 GB']
    """
    if count >= 1e9:
        return f"{count / 1e9:.1f} GB"
    return f"{count / 1e6:.0f} MB" if count >= 1e6 else f"{max(1, count / 1e3):.0f} kB"


def duration(seconds: float) -> str:
    """
    >>> [duration(seconds) for seconds in (40, 144, 600, 9_000, 300_000)]
    ['40 s', '2.4 min', '10 min', '2.5 hours', '3.5 days']
    """
    for limit, unit, name, digits in (
        (90, 1, "s", 0),
        (300, 60, "min", 1),
        (5_400, 60, "min", 0),
        (172_800, 3_600, "hours", 1),
    ):
        if seconds < limit:
            return f"{seconds / unit:.{digits}f} {name}"
    return f"{seconds / 86_400:.1f} days"
