"""How far the fact metrics can be trusted on a prepared corpus."""

from trainable.corpus.prepared import Corpus
from trainable.corpus.records import matcher_of
from trainable.metrics.facts.reliability import Reliability, reliability_of


def split_reliability(corpus: Corpus, split: str) -> Reliability:
    """A study's defaults go by validation, and a table by the split whose scores it has."""
    inputs = []
    for truth, texts in zip(corpus.truths(split), corpus.written(split), strict=True):
        inputs.append((truth.record, truth.references, texts))
    return reliability_of(matcher_of(corpus.lexicon), inputs)
