"""python -m benchmarks.common_words VOCAB_JSON   Prints the matcher's list of common English words.

VOCAB_JSON is RoBERTa's vocabulary, whose ids are in order of frequency. A word is common if it is
there, and is not far more frequent with a capital, as "john" and "china" are.
"""

import argparse
import json
import re
import textwrap
from pathlib import Path

WORD_START = "Ġ"
MOST_RANK_RATIO = 6
"""Its texts are news, where even "street" and "park" mostly have a capital."""
HEADER = (
    "# Words that English often writes with a small letter.\n"
    "# From the vocabulary of RoBERTa (Liu et al., 2019; MIT licence), by benchmarks.common_words."
)


def common_words(ranks: dict[str, int]) -> list[str]:
    """
    >>> common_words({"Ġthe": 0, "ĠThe": 1, "ĠChina": 2, "Ġchina": 30, "ing": 4})
    ['the']
    """
    words = []
    for token, rank in ranks.items():
        word = token.removeprefix(WORD_START)
        is_word = token.startswith(WORD_START) and re.fullmatch("[a-z]{2,}", word)
        capital_rank = ranks.get(WORD_START + word.title(), len(ranks))
        if is_word and rank < MOST_RANK_RATIO * capital_rank:
            words.append(word)
    return sorted(words)


def main() -> None:
    parser = argparse.ArgumentParser(description="List the common English words.")
    parser.add_argument("vocabulary", type=Path, metavar="VOCAB_JSON")
    ranks = json.loads(parser.parse_args().vocabulary.read_text(encoding="utf-8"))
    print(HEADER)
    print(textwrap.fill(" ".join(common_words(ranks)), 100))


if __name__ == "__main__":
    main()
