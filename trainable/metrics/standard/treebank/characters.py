"""What the tokeniser takes each character for.

Rules are matched against a text's shape, in which one character stands for each class. The ranges
were found by giving Stanford's program every character; it knows Unicode 6 and no emoji.
"""

import re
import unicodedata
from functools import cache

LETTER = "ä"
"""Stands for every letter beyond ASCII."""
DIGIT = "٠"
MARK = "\u0301"
"""A vowel sign or an accent that is part of a word."""
SYMBOL = "§"
"""A token by itself."""
UNKNOWN = "\x00"
"""It ends a word, and is dropped."""

_WITH_OWN_RULES = re.compile(
    "[\x00-\x7f\x80\x85\x91-\x94\x96\x97\xa0\xa2-\xa4\xab\xad\xb2\xb3\xb9\xbb-\xbe\u058a\u066b"
    "\u066c\u2000-\u200a\u2010\u2011\u2013-\u2015\u2018-\u201f\u2026\u2039\u203a\u2044\u2070"
    "\u2074-\u207b\u2080-\u208b\u20a0\u20ac\u2153\u2154\u3000\u3001]"
)
_SYMBOLS = re.compile(
    "[\xa1\xa5-\xa9\xac\xae-\xb1\xb4\xb6-\xb8\xbf\xd7\xf7\u037e\u0387\u0589\u05be\u05c0\u05c3"
    "\u05c6\u05f3\u05f4\u0600-\u0603\u0606-\u060c\u0614\u061b\u061e\u061f\u066a\u066d\u06d4"
    "\u0700-\u070d\u07f6-\u07f8\u0964\u0965\u0e3f\u0e4f\u1fbd\u2016\u2017\u2020-\u2023"
    "\u2030-\u2038\u203b\u203e-\u2042\u207c-\u207e\u208c-\u208e\u20a4\u2100\u2101\u2103-\u2106"
    "\u2108\u2109\u2114\u2116-\u2118\u211e-\u2123\u2125\u2127\u2129\u212e\u213a\u213b"
    "\u2140-\u2144\u214a-\u214d\u214f\u2155-\u215e\u2190-\u2bff\u3002\u3012\u30fb\uff01-\uff0f"
    "\uff1a-\uff20\uff3b-\uff40\uff5b-\uff65\uffe0\uffe1\uffe5\uffe6]"
)
_MARKS = re.compile(
    "[\u02c2-\u02c5\u02d2-\u02df\u02e5-\u02eb\u02ed\u02ef-\u036f\u0375\u0378\u0379\u0384\u0385"
    "\u03f6\u0483-\u0487\u055a-\u055f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
    "\u0615-\u061a\u064b-\u065e\u0670\u06d6-\u06e4\u06e7-\u06ed\u06fd\u06fe\u070f\u0711"
    "\u0730-\u074c\u07a6-\u07b0\u07eb-\u07f3\u0900-\u0903\u093c\u093e-\u094e\u0951-\u0955"
    "\u0962\u0963\u0981-\u0983\u09bc\u09be-\u09c4\u09c7\u09c8\u09cb-\u09cd\u09d7\u09e2\u09e3"
    "\u0a01-\u0a03\u0a3c\u0a3e-\u0a4f\u0a81-\u0a83\u0abc\u0abe-\u0acf\u0b82\u0bbe-\u0bc2"
    "\u0bc6-\u0bc8\u0bca-\u0bcd\u0c01-\u0c03\u0c3e-\u0c56\u0d3e-\u0d44\u0d46-\u0d48\u0e31"
    "\u0e34-\u0e3a\u0e47-\u0e4e\u0eb1\u0eb4-\u0ebc\u0ec8-\u0ecd]"
)
_FORMER_LETTERS = "\u1885\u1886"
_LATER_LETTERS = re.compile(
    "[\u037f\u0528-\u052f\u0560\u0588\u05ef\u0860-\u089f\u08a1\u08ad-\u08c9\u0978\u0980\u09fc"
    "\u0af9\u0c34\u0c5a\u0c5d\u0c80\u0cdd\u0d04\u0d54-\u0d56\u0d5f\u0de6-\u0def\u0e86\u0e89"
    "\u0e8c\u0e8e-\u0e93\u0e98\u0ea0\u0ea8\u0ea9\u0eac\u13f5-\u13fd\u16f1-\u16f8\u170d\u171f"
    "\u1878\u191d\u191e\u19b0-\u19c0\u19c8\u19c9\u1b4c\u1c80-\u1cbf\u1cf2\u1cf3\u1cfa\u2c2f"
    "\u2c5f\u312e\u312f\u31bb-\u31bf\u4db6-\u4dbf\u9fcd-\u9fff\ua698-\ua69d\ua78f\ua794-\ua79f"
    "\ua7ab-\ua7f7\ua8fd\ua8fe\ua9e0-\ua9fe\uaa7e\uaa7f\uab30-\uabbf\U00010000-\U0010ffff]"
)


def shape_of(text: str) -> str:
    """The text with each character replaced by the one that stands for its class.

    >>> shape_of("Да, 5 ©")
    'ää, 5 §'
    """
    return text if text.isascii() else "".join(map(_class_of, text))


@cache
def _class_of(character: str) -> str:
    if _WITH_OWN_RULES.match(character):
        return character
    if _SYMBOLS.match(character):
        return SYMBOL
    if _MARKS.match(character):
        return MARK
    if _LATER_LETTERS.match(character):
        return UNKNOWN
    if character.isalpha() or character in _FORMER_LETTERS:
        return LETTER
    return DIGIT if unicodedata.category(character) == "Nd" else UNKNOWN
