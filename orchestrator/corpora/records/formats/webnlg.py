"""WebNLG: its XML, and its export from the Hugging Face Hub. Each entry is an input of its own."""

from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from orchestrator.corpora.records.columns import labels, quoted
from orchestrator.corpora.records.formats.request import Contents, Request
from orchestrator.corpora.records.inputs import Entry
from orchestrator.corpora.records.notation.triples import BAR, listed_triples, record_of_triples
from orchestrator.corpora.records.rows import FileTable, RawRow, encoding_unused
from orchestrator.corpora.sheets import read_bytes
from trainable.errors import InputError
from trainable.metrics.text import Record

NAME = "webnlg"
MAX_TAGS = 10_000_000
ID = "eid"
EXPORTED_TRIPLES, EXPORTED_TEXTS = "modified_triple_sets.mtriple_set", "lex.text"


def is_xml(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


def read_xml(path: Path, request: Request) -> Contents:
    found = enumerate(_parse(path).iter("entry"), start=1)
    entries = [_entry(element, f"{path}, entry {number}") for number, element in found]
    if not entries:
        raise InputError(
            f"{path}: no <entry>, so it is not WebNLG's XML. Move it away, or name a data.reader."
        )
    return Contents(NAME, entries, encoding_unused(path, request.encoding))


def is_export(table: FileTable) -> bool:
    return EXPORTED_TRIPLES in table.names


def read_export(table: FileTable) -> Contents:
    unused = [name for name in table.filled if name not in (EXPORTED_TRIPLES, EXPORTED_TEXTS)]
    note = f"{table.path}: left out of the records: {quoted(unused)}."
    entries = list(map(_exported_entry, table.rows))
    return Contents(NAME, entries, [*table.notes, note] if unused else table.notes)


def _parse(path: Path) -> Element:
    def refuse(*_: object) -> NoReturn:
        raise InputError(
            f"{path}, line {parser.CurrentLineNumber}: a DOCTYPE is not read, since its entities "
            "can stand for other files or for huge texts. Remove it, and spell its entities out."
        )

    content = read_bytes(path)
    if content.count(b"<") > MAX_TAGS:
        raise InputError(f"{path}: over {MAX_TAGS:,} tags. Divide it among several files.")
    # ElementTree's own parser would go on expanding entities after a refusal.
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(
            f"{path}: not valid XML ({error}). Correct it there, and save it as UTF-8."
        ) from error
    return builder.close()


def _entry(element: Element, place: str) -> Entry:
    triples = [_text(each) for each in element.iterfind("modifiedtripleset/mtriple")]
    wordings = element.findall("lex")
    if len(languages := {each.get("lang") for each in wordings} - {None, ""}) > 1:
        raise InputError(
            f"{place}: its texts are in {len(languages)} languages. Keep the <lex> of only one."
        )
    # Later releases put the text in an element of its own, beside their annotations.
    texts = [_text(next(each.iterfind("text"), each)) for each in wordings]
    about = tuple((name, value.strip()) for name, value in element.items() if name != ID)
    return Entry(place, _record(triples, place), texts, element.get(ID, ""), about, group=place)


def _exported_entry(row: RawRow) -> Entry:
    sets = dict(row.cells).get(EXPORTED_TRIPLES)
    record = _record(sets[0] if isinstance(sets, list) and sets else [], row.place)
    about = labels(row, [ID, EXPORTED_TRIPLES, EXPORTED_TEXTS])
    own_id = "".join(row.texts(ID))
    return Entry(row.place, record, row.texts(EXPORTED_TEXTS), own_id, about, group=row.place)


def _record(triples: Sequence[object], place: str) -> Record:
    if not (parts := listed_triples(triples)):
        raise InputError(
            f"{place}: expected modified triples, each as subject{BAR}predicate{BAR}object, "
            f"but found {triples!r:.120}. Correct or remove the entry."
        )
    return record_of_triples(parts, place)


def _text(element: Element) -> str:
    return " ".join("".join(element.itertext()).split())
