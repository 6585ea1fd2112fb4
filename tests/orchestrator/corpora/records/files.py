"""Small corpora for the tests of the readers."""

import json

from orchestrator.corpora.kinds import kind_for
from orchestrator.corpora.records.reading import read_records
from orchestrator.corpora.settings import DataSettings
from trainable.corpus.record_text import show


def corpus(folder, content, name="{}.jsonl", splits=("train", "dev", "test")):
    """The same in each split: a file's text, or rows as JSON Lines."""
    text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
    for split in splits:
        path = folder / name.format(split)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return folder


def inputs(folder):
    """The test split's, as shown, each with its references."""
    return [(show(each.record), each.references) for each in read_records(folder).splits["test"]]


def gold(folder):
    settings = DataSettings(str(folder))
    return kind_for(settings).gold(settings)
