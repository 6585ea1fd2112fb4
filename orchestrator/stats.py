"""Tests of significance."""


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p-value of this split, if each side were equally likely. Ties are out.

    >>> sign_test(8, 0)
    0.0078125
    """
    # In whole numbers this is exact, and a report need not wait for scipy to import.
    total, ways, tail = wins + losses, 1, 0
    for count in range(min(wins, losses) + 1):
        tail += ways
        ways = ways * (total - count) // (count + 1)
    return min(1.0, 2 * tail / (1 << total))
