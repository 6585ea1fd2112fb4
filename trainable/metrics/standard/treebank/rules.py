"""The kinds of token, as patterns over a text's shape.

A pattern's group `token` is the token, and the rest of its match is what must follow it.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from trainable.metrics.standard.treebank.characters import DIGIT, LETTER, MARK, SYMBOL


class Rule(NamedTuple):
    pattern: re.Pattern[str]
    respell: Callable[[str], str]


def _any_case(words: str) -> str:
    """A pattern for any one of these words, the longest first."""
    ordered = sorted(words.split(), key=len, reverse=True)
    return f"(?i:{'|'.join(map(re.escape, ordered))})"


def _capitalised(words: str) -> str:
    """A pattern for any one of these words, if it starts with a capital."""
    return f"(?=[A-Z]){_any_case(words)}"


SPACE = r"[ \t\n\xa0\u2000-\u200a\u3000]"
_LETTER = f"[A-Za-z{LETTER}]"
_DIGIT = f"[0-9{DIGIT}]"
_ALPHANUMERIC = f"[A-Za-z0-9{LETTER}{DIGIT}]"
_WORD_START = rf"(?:[A-Za-z{LETTER}{MARK}\xad]|&[aeiouAEIOU](?i:acute|grave|uml);)"
_WORD_PART = f"{_WORD_START}(?:{_WORD_START}|{_DIGIT})*"
_WORD = f"{_WORD_PART}(?:[.!?]{_WORD_PART})*"
_APOSTROPHE = r"(?:['\x92’]|(?i:&apos;))"
_ANY_APOSTROPHE = rf"(?:{_APOSTROPHE}|[`\x91‘‛])"
_CLITIC = f"{_APOSTROPHE}(?i:[msd]|re|ve|ll)"
_NOT = f"[nN]{_ANY_APOSTROPHE}[tT]"
_ELIDED = f"(?:[dDoOlL]{_ANY_APOSTROPHE}{_ALPHANUMERIC})?{_ALPHANUMERIC}+"
_COMPOUND = rf"{_ELIDED}(?:[-_\u058a\u2010\u2011]{_ELIDED})*"
_INITIALS = r"[A-Za-z](?:\.[A-Za-z])*"
_ACRONYM = (
    rf"(?:{_any_case('Canada Sino Korean EU Japan non')}-(?i:U\.S)"
    rf"|(?i:U\.S\.-U\.(?:K|S\.S\.R))|{_INITIALS})"
)
_HYPHENATED = r"[A-Za-z0-9][A-Za-z0-9.,\xad]*(?:-(?:[A-Za-z](?:\.[A-Za-z])+\.|[A-Za-z0-9\xad]+))+"
_FIRM = r"[A-Z]+(?:(?:(?i:&amp;)|[+&])[A-Z]+)+"
_SLASHED_PART = "[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
_PAUSE = "[,;:、]"
_TAG_NAME = "[A-Za-z][A-Za-z0-9_:.-]*"
_TAG = (
    rf"<(?:[!?][A-Za-z-][^>\n]*|/{_TAG_NAME}"
    rf"""|{_TAG_NAME}(?: +{_TAG_NAME}(?: *= *(?:'[^'\n]*'|"[^"\n]*"))?)* */?) *>"""
)
_IN_PATH = r'[^ \t\n"<>|()]'
_PATH_END = r'[^ \t\n"<>|.!?(){},-]'
_PATH = f"(?:/{_IN_PATH}+{_PATH_END})?"
_IN_ADDRESS = r'[^ \t\n"<>|(){}\xa0]'
_IN_DOMAIN = r'[^ \t\n"<>|(){}.\xa0]'
_EYE = "[-^x=~<>']"

_TITLES = _any_case(
    "a.k.a adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det "
    "dr drs elec ens ft gen gov govs hon insp invt jos lieut lt maj messrs mlle mme mr mrs ms msgr "
    "mt natl pfc ph pres prof profs pvt rep reps rev sen sens sfc sgt spc st ste supt supts treas "
    "vs wm"
)
_FINAL = _any_case(
    "al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec "
    "ed.d esq est etc ext feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd mar md mich "
    "minn mo mon mont neb nev nov oct okla penn ph.d plc rd rt sep sept seq sq sr sys tel tenn thu "
    "thurs tue tues univ va vt wed wis wisc wyo"
)
"""Abbreviations that may end a sentence."""
_STATES = _capitalised("ark az del ill la mass miss ore pa tex wash")
_BEFORE_NUMBERS = _any_case("art ca fig figs no nos op pp prop")
_SENTENCE_STARTS = _capitalised(
    "a about according additionally after an as at but earlier he her here however if in it last "
    "many more mr. ms. now once one other our she since so some such that the their then there "
    "these they this we what when while yet you"
)
_FILE_ENDINGS = _any_case(
    "bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php "
    "pl png ppt ps py sql tar txt wav x xml zip"
)
_NAMES = {
    "(": "-LRB-",
    ")": "-RRB-",
    "[": "-LSB-",
    "]": "-RSB-",
    "{": "-LCB-",
    "}": "-RCB-",
    "¼": "1/4",
    "½": "1/2",
    "¾": "3/4",
    "⅓": "1/3",
    "⅔": "2/3",
    "¢": "cents",
    "£": "#",
    **dict.fromkeys("\x80¤₠€", "$"),
}
_QUOTES = {
    **dict.fromkeys("\x91‘‛‹", "`"),
    **dict.fromkeys("\x92’›", "'"),
    **dict.fromkeys("\x93“«", "``"),
    **dict.fromkeys("\x94”»", "''"),
}


def _unbroken(token: str) -> str:
    return token.replace("\xad", "") or "-"


def _plain_quotes(token: str) -> str:
    return token.replace("&apos;", "'").translate(str.maketrans(_QUOTES))


def _plain_ampersands(token: str) -> str:
    return re.sub("(?i)&amp;", "&", token)


def _one_word(token: str) -> str:
    return token.replace(" ", "\xa0")


def _named_parentheses(token: str) -> str:
    return _one_word(token).replace("(", _NAMES["("]).replace(")", _NAMES[")"])


def _rule(token: str, before: str = "", respell: Callable[[str], str] | str = str) -> Rule:
    """before: what must follow the token. respell: its new spelling, or a function for that."""
    pattern = re.compile(f"(?P<token>{token}){before}", re.ASCII)
    if isinstance(respell, str):
        return Rule(pattern, lambda _: respell)
    return Rule(pattern, respell)


RULES = (
    _rule(r"[cC]\+\+|[cCfF]#"),
    _rule("(?i:can(?=not)|gon(?=na)|wan(?=na)|got(?=ta)|lem(?=me)|gim(?=me))", "(?i:not|..)"),
    _rule("'[tT]", "(?i:was|is)"),
    _rule(_TAG, respell=_one_word),
    _rule(r"(?i:&(?:md|mdash|ndash);)|[\x96\x97–—―]", respell="--"),
    _rule("(?i:&amp;)", respell="&"),
    _rule("(?i:&(?:ht|tl|ur|lr|qc|ql|qr|odq|cdq|#[0-9]+);)"),
    # Words, and what an apostrophe joins to them
    _rule(_WORD, _CLITIC, _unbroken),
    _rule(r"[A-Za-z\xad]*[A-MO-Za-mo-z]\xad*", _NOT, _unbroken),
    _rule(_WORD, respell=_unbroken),
    _rule(f"{_APOSTROPHE}(?i:n{_APOSTROPHE}?|em|[2-9]0s|till?|cause)"),
    _rule(f"(?i:dunkin|somethin|ol|[ldj]){_APOSTROPHE}"),
    _rule(f"[A-HJ-XZn]{_ANY_APOSTROPHE}{_LETTER}{{2,}}"),
    _rule(f"{_LETTER}+[aeiouyAEIOUY]{_ANY_APOSTROPHE}[aeiouA-Z]{_LETTER}*"),
    _rule(_any_case("cont'd. cont'd nor'easter c'mon e'er s'mores ev'ry li'l nat'l")),
    _rule(f"[oO]{_ANY_APOSTROPHE}[oO]"),
    _rule(f"[yY]{_APOSTROPHE}", _LETTER),
    # Addresses
    _rule(r'(?i:https?)://[^ \t\n"<>|(){}]+' + _PATH_END),
    _rule(r'(?i:www)\.(?:[^ \t\n"<>|.!?(){},]+\.)+[a-zA-Z]{2,4}' + _PATH),
    _rule(r"""(?:[^ \t\n"`'<>|.!?(){},-_$]+\.)+(?i:com|net|org|edu)""" + _PATH),
    _rule(rf"(?:<|(?i:&lt;))?[a-zA-Z0-9]{_IN_ADDRESS}*@(?:{_IN_DOMAIN}+\.)*{_IN_DOMAIN}+>?"),
    _rule(f"@[a-zA-Z_][a-zA-Z_0-9]*|#{_WORD_START}+"),
    _rule(_CLITIC, "[^A-Za-z]", _plain_quotes),
    _rule(_NOT, "[^A-Za-z]", _plain_quotes),
    # Numbers
    _rule(f"{_DIGIT}{{1,2}}[-/]{_DIGIT}{{1,2}}[-/]{_DIGIT}{{2,4}}"),
    _rule(rf"[-+]?(?:{_DIGIT}*(?:[.:,\xad\u066b\u066c]{_DIGIT}+)+|{_DIGIT}+)", respell=_unbroken),
    _rule("[⁺⁻₊₋]?(?:[⁰¹²³⁴-⁹]+|[₀-₉]+)"),
    _rule(rf"(?:{_DIGIT}{{1,4}}[- \xa0])?{_DIGIT}{{1,4}}(?:\\?/|⁄){_DIGIT}{{1,4}}", "", _one_word),
    _rule(r"(?i:-[lr][rcs]b-|c\.d\.s|pro-|anti-|s&(?:amp;)?(?:p-500|ls))", "", _plain_ampersands),
    _rule(f"(?i:cap{_APOSTROPHE}n|c{_APOSTROPHE}est)"),
    _rule(f"{_APOSTROPHE}[0-9][0-9]", SPACE),
    _rule(rf"{_SLASHED_PART}(?:\\?/{_SLASHED_PART}){{1,2}}"),
    _rule(r"[A-Z]*\$|#+"),
    # Abbreviations
    _rule("[A-Za-z]", rf"\.{SPACE}+(?:{_SENTENCE_STARTS}|{_TAG}){SPACE}"),
    _rule(rf"{_BEFORE_NUMBERS}\.", f"{SPACE}?{_DIGIT}"),
    _rule(rf"(?:{_FINAL}|{_STATES}|[pP][pP]?[tT][ye][sS]?)\.", "(?s:..)"),
    _rule(rf"(?:{_TITLES}|[mM][ft][gG])\."),
    _rule(rf"{_ACRONYM}\."),
    _rule(_ACRONYM, SPACE),
    _rule(rf"{_ALPHANUMERIC}+(?:\.{_ALPHANUMERIC}+)*\.{_FILE_ENDINGS}", f"(?:{SPACE}|[.?!,])"),
    _rule(rf"{_WORD}\.", _PAUSE, _unbroken),
    # Telephone numbers
    _rule(
        r"(?:\([0-9]{2,3}\)[ \xa0]?|\+{0,2}(?:[0-9]{2,4}[- \xa0])?[0-9]{2,4}[- \xa0])"
        r"[0-9]{3,4}[- \xa0]?[0-9]{3,5}",
        respell=_named_parentheses,
    ),
    _rule(r"(?:\+{0,2}[0-9]{2,4}\.)?[0-9]{2,4}\.[0-9]{3,4}\.[0-9]{3,5}"),
    _rule('"|&quot;', respell="''"),
    _rule("<|(?i:&lt;)", respell="<"),
    _rule(">|(?i:&gt;)", respell=">"),
    # Smileys
    _rule(r"[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]]", "[^A-Za-z0-9]", _named_parentheses),
    _rule(
        rf"\({_EYE}[_.]?{_EYE}\)|\([\^x=~<>']-[\^x=~<>'`]\)|{_EYE}_{_EYE}",
        respell=_named_parentheses,
    ),
    # Punctuation
    _rule(f"[{re.escape(''.join(_NAMES))}]", respell=_NAMES.__getitem__),
    _rule("-{3,4}", respell="--"),
    _rule("-+"),
    _rule(r"\.{3,5}|(?:\.[ \xa0]){2,4}\.|[\x85…]", respell="..."),
    _rule(r"@+|_+|\*+|(?:\\\*){1,3}|[?!]+"),
    # Compounds
    _rule(rf"{_HYPHENATED}\.", _PAUSE, _unbroken),
    _rule(_HYPHENATED, respell=_unbroken),
    _rule(rf"{_COMPOUND}\.", _PAUSE),
    _rule(_COMPOUND),
    _rule(rf"{_FIRM}\.", _PAUSE, _plain_ampersands),
    _rule(_FIRM, respell=_plain_ampersands),
    # Quotation marks. One that starts a word is no apostrophe.
    _rule("'", r"[A-Za-z][^ \t\n\xa0]", "`"),
    _rule(f"{_CLITIC}|{_NOT}", respell=_plain_quotes),
    _rule(r"[`‘-‟\x91-\x94‹›«»]{1,2}|''|" + _APOSTROPHE, respell=_plain_quotes),
    _rule(rf"<<|>>|[.,;:=/+%&~^|\\⁄⁺⁻₊₋、{SYMBOL}]"),
    _rule("(?i:&nbsp;)", respell=""),
)
"""The longest match wins, with what must follow it, and of equally long ones the first."""
