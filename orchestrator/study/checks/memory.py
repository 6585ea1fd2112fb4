"""Refusing a trial that no worker's memory could hold, before anything is allocated for it."""

from trainable.corpus.payload import learn_vocabulary
from trainable.corpus.prepared import Corpus
from trainable.errors import InputError
from trainable.settings import ModelSettings, Trial

LEAST_BYTES_PER_PARAMETER = 24
"""The model's own copy, the stacked weight, two copies of its gradient, and Adam's averages."""
LEAST_BYTES_PER_GATE = 8
"""For each token of a batch, an LSTM's gate and its gradient."""
SIZES = ("hidden", "word_embedding", "hour_embedding", "encoder_hidden", "encoder_output")


def parameters_of(trial: Trial, corpus: Corpus) -> int:
    from trainable.models.build import count_parameters

    return count_parameters(trial, learn_vocabulary(corpus, trial.rule_words, trial.model))


def least_bytes(trial: Trial, parameters: int, corpus: Corpus) -> int:
    """A lower bound on the memory that training the trial alone takes."""
    train = corpus.splits["train"]
    batch_tokens = int(len(train.tokens) * min(1, trial.train.batch_size / len(train.owners)))
    is_lstm = trial.model.kind not in trial.code
    gates = 4 * trial.model.hidden * batch_tokens if is_lstm else 0
    return parameters * LEAST_BYTES_PER_PARAMETER + gates * LEAST_BYTES_PER_GATE


def require_room(trial: Trial, parameters: int, corpus: Corpus, available: int) -> None:
    least = least_bytes(trial, parameters, corpus)
    if least > available:
        cause = f"needs over {least / 1e9:,.1f} GB, and a worker can have {available / 1e9:,.1f}"
        raise too_large(trial, parameters, cause)


def too_large(trial: Trial, parameters: int, cause: str) -> InputError:
    """The refusal, which names the sizes that are above their defaults."""
    raised = []
    for name in SIZES:
        size = getattr(trial.model, name)
        if size > getattr(ModelSettings, name):
            raised.append(f"model.{name} = {size}")
    place = ", ".join(raised) or f"model.kind = {trial.model.kind}"
    return InputError(
        f"{place}: too large for the memory. Training {parameters:,} parameters on batches of "
        f"{trial.train.batch_size:,} {cause}. Make the model or train.batch_size smaller, or "
        "use a machine with more memory."
    )
