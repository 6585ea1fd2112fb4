"""A record's values in its texts: replaced by placeholders, filled in again, and spelt."""

import re
from collections import ChainMap, Counter
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

from trainable.corpus.vocabulary import SPECIAL_WORDS
from trainable.metrics.facts.structure import CLOSE, OPEN, facts_of, triples_in
from trainable.metrics.text import SENTENCE_ENDS, UNSPOKEN, Record, Tokens, Written, tokenise
from trainable.settings import Template

_CLINGS_LEFT = frozenset(".,;:!?%)]/+")
_CLINGS_RIGHT = frozenset("([/$#")


def show(record: Record) -> str:
    """A record on one line, for people to read.

    >>> show((("name", "The Vaults"), ("priceRange", "cheap")))
    'name[The Vaults], priceRange[cheap]'
    >>> show((("subject", "Ada"), ("predicate", "born in"), ("object", "Bath")))
    '(Ada | born in | Bath)'
    >>> show((("[", "yes"), ("]", "]"), ("[", "place"), ("city", "Oslo"), ("]", "]")))
    'yes{}, place{city[Oslo]}'
    """
    if triples := triples_in(record):
        return ", ".join(f"({' | '.join(triple)})" for triple in triples)
    text = ""
    is_first = True
    for field, value in record:
        comma = "" if is_first else ", "
        if field == CLOSE:
            text += "}"
        elif field == OPEN:
            text += f"{comma}{value}{{"
        else:
            text += f"{comma}{field}[{value}]"
        is_first = field == OPEN
    return text


def spell_out(record: Record, template: Template) -> str:
    """A record as the text that a pretrained model reads.

    >>> spell_out((("[", "inform"), ("city", "Oslo"), ("low", "2"), ("]", "]")), Template())
    'inform (city: Oslo; low: 2)'
    >>> spell_out((("subject", "Ada"), ("predicate", "born in"), ("object", "Bath")), Template())
    'Ada | born in | Bath'
    """
    join = template.separator.join
    if triples := triples_in(record):
        return join(template.triple.format(**triple._asdict()) for triple in triples)
    labels: list[str] = []
    levels: list[list[str]] = [[]]
    for field, value in record:
        if field == OPEN:
            labels.append(value)
            levels.append([])
        elif field == CLOSE:
            node = template.node.format(label=labels.pop(), children=join(levels.pop()))
            levels[-1].append(node)
        else:
            levels[-1].append(template.fact.format(field=field, value=value))
    return join(levels[0])


def linearise(record: Record, delexicalised: Collection[str] = ()) -> list[tuple[str, Tokens]]:
    """Each field, with its value's words.

    >>> linearise((("name", "The Vaults"), ("area", "city centre")), {"name"})
    [('name', ('<name>',)), ('area', ('city', 'centre'))]
    """
    values: list[tuple[str, Tokens]] = []
    for field, placeholder, words in _slots(record):
        if _is_replaced(field, words, delexicalised):
            words = (placeholder,)
        values.append((field, words))
    return values


def delexicalise(tokens: Tokens, record: Record, fields: Collection[str]) -> Tokens:
    """Replace these fields' values with placeholders, wherever they are spelt as in the record.

    >>> delexicalise(("ares", "or", "pan"), (("name", "Pan"), ("name", "Ares")), {"name"})
    ('<name>2', 'or', '<name>')
    """
    swaps = _swaps(record, fields)
    replaced: list[str] = []
    for span in _spans(tokens, swaps):
        replaced += swaps.get(span, span)
    return tuple(replaced)


def delexicalised_places(tokens: Tokens, record: Record, fields: Collection[str]) -> list[int]:
    """Where `delexicalise` puts each token.

    >>> delexicalised_places(("the", "mill", "is", "new"), (("name", "The Mill"),), {"name"})
    [0, 0, 1, 2]
    """
    swaps = _swaps(record, fields)
    places: list[int] = []
    place = 0
    for span in _spans(tokens, swaps):
        size = len(swaps.get(span, span))
        places += [place + min(offset, size - 1) for offset in range(len(span))]
        place += size
    return places


def blank_out(tokens: Tokens, record: Record, fields: Collection[str]) -> Tokens:
    """The tokens, with an empty string for each that `delexicalise` would replace.

    >>> blank_out(("the", "mill", "is", "new"), (("name", "The Mill"),), {"name"})
    ('', '', 'is', 'new')
    """
    swaps = _swaps(record, fields)
    visible: list[str] = []
    for span in _spans(tokens, swaps):
        is_replaced = swaps.get(span, span) != span
        visible += [""] * len(span) if is_replaced else span
    return tuple(visible)


def relexicalise(tokens: Tokens, record: Record) -> Tokens:
    """Fill the placeholders in. One that the record has no value for stays, and is a fact error."""
    values = {placeholder: words for _, placeholder, words in _slots(record)}
    filled: list[str] = []
    for token in tokens:
        filled += values.get(token, (token,))
    return tuple(filled)


def as_sentence(tokens: Tokens, record: Record, spellings: dict[str, str] | None = None) -> str:
    """Tokens as people write them, with the record's own spelling of its values.

    spellings: of the other words, as the corpus writes them.

    >>> as_sentence(tokenise("try the mill (5-star). it is good."), (("name", "The Mill"),))
    'Try The Mill (5-star). It is good.'
    >>> as_sentence(tokenise("so i met mcqueen."), (("name", "Steve McQueen"),), {"i": "I"})
    'So I met McQueen.'
    """
    if isinstance(tokens, Written):
        return tokens.text
    values = _spelt_values(record)
    words = ChainMap[str, str]()
    if spellings:
        value_words = re.findall(r"\w+", " ".join(values.values()))
        words = ChainMap(spellings, {word.lower(): word for word in value_words})
    text = ""
    starts_sentence = True
    clings = True
    in_quotes = False
    for span in _spans(relexicalise(tokens, record), values):
        word = values.get(span) or words.get(span[0], span[0])
        if starts_sentence and word.islower():
            word = _capital(word[0]) + word[1:]
        # 13a splits a hyphen off only after a digit.
        is_hyphen = word == "-" and text[-1:].isdigit()
        is_quote = word == '"'
        in_quotes ^= is_quote
        joins = clings or is_hyphen or word in _CLINGS_LEFT or (is_quote and not in_quotes)
        text += word if joins else f" {word}"
        clings = is_hyphen or word in _CLINGS_RIGHT or (is_quote and in_quotes)
        starts_sentence = word in SENTENCE_ENDS or (starts_sentence and word in '"()')
    return text


def value_places(tokens: Tokens, record: Record) -> list[bool]:
    """For each token, whether `as_sentence` takes its spelling from the record."""
    values = _spelt_values(record)
    is_value = []
    for span in _spans(tokens, values):
        is_value += [span in values] * len(span)
    return is_value


def read_sentence(text: str, fields: Collection[str]) -> Tokens:
    """Undo `as_sentence`: like `tokenise`, but a model's marks and placeholders stay whole.

    >>> read_sentence("<unk> is near <eatType>2, <b>.", ["eatType"])
    ('<unk>', 'is', 'near', '<eatType>2', ',', '<', 'b', '>', '.')
    """
    marks = [*SPECIAL_WORDS, *(rf"<{re.escape(field)}>\d*" for field in fields)]
    first, *rest = re.split(f"({'|'.join(marks)})", text)
    tokens = tokenise(first)
    for mark, after in zip(rest[::2], rest[1::2], strict=True):
        # A hyphen was joined to a placeholder's digit, and 13a splits it off only after one.
        is_joined = mark[-1].isdigit() and after.startswith("-")
        tokens += (mark, *tokenise(f"- {after[1:]}" if is_joined else after))
    return tokens


def _spelt_values(record: Record) -> dict[Tokens, str]:
    # A grade such as "A" would otherwise respell every article.
    return {tokenise(value): value for _, value in facts_of(record) if len(value) > 1}


def _capital(letter: str) -> str:
    """The letter's capital, unless that is another letter's, as µ's is."""
    return letter.title() if letter.title().lower() == letter else letter


@lru_cache(maxsize=20_000)
def _slots(record: Record) -> tuple[tuple[str, str, Tokens], ...]:
    """Each pair's field, placeholder and words. 13a splits "<" off, so no text has such a token."""
    seen: Counter[str] = Counter()
    slots = []
    for field, value in record:
        seen[field] += 1
        number = seen[field] if seen[field] > 1 else ""
        slots.append((field, f"<{field}>{number}", tokenise(value)))
    return tuple(slots)


def _swaps(record: Record, fields: Collection[str]) -> dict[Tokens, Tokens]:
    """What each value's words become when these fields are delexicalised."""
    slots = _slots(record)
    # The other values stand for themselves, so that a name inside one of them stays a word.
    swaps = {words: words for _, _, words in slots}
    for field, placeholder, words in reversed(slots):
        if _is_replaced(field, words, fields):
            swaps[words] = (placeholder,)
    return swaps


def _is_replaced(field: str, words: Tokens, fields: Collection[str]) -> bool:
    return field in fields and " ".join(words) not in UNSPOKEN


def _spans(tokens: Tokens, values: Mapping[Tokens, object]) -> Iterator[Tokens]:
    """The tokens in order: the longest of `values` where one starts, and otherwise one by one."""
    starting: dict[str, list[Tokens]] = {}
    for words in sorted(filter(None, values), key=len, reverse=True):
        starting.setdefault(words[0], []).append(words)
    at = 0
    while at < len(tokens):
        span = tokens[at : at + 1]
        for words in starting.get(tokens[at], ()):
            if tokens[at : at + len(words)] == words:
                span = words
                break
        yield span
        at += len(span)
