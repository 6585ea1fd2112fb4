"""Carrying out a job. This needs no Ray, and imports torch only for a job that runs a model."""

from trainable.corpus.prepared import Corpus
from trainable.evaluation.counting import OutputCounter
from trainable.evaluation.rescoring import Rescorer
from trainable.jobs import (
    Context,
    DecodeJob,
    DecodeTestJob,
    Job,
    Observer,
    ProgressObserver,
    RetraceJob,
    ScoreJob,
    ScoreSelectedJob,
    TrainRequest,
)
from trainable.store.outputs import Decoded
from trainable.store.retention import Commit
from trainable.store.schemas import (
    SCORED_SPLITS,
    Evaluation,
    accuracy_counts,
    example_table,
    joined,
    scores_of,
)


def run_job(job: Job, observer: Observer) -> None:
    match job:
        case TrainRequest():
            _train(job, observer)
        case RetraceJob():
            _retrace(job, observer)
        case DecodeJob():
            _decode(job, observer)
        case DecodeTestJob():
            _decode_test(job, observer)
        case ScoreJob():
            _score(job, observer)
        case ScoreSelectedJob():
            _score_selected(job, observer)


def _train(request: TrainRequest, observer: Observer) -> None:
    from trainable.loop import train_cohort
    from trainable.training.device import keep_freed_memory, working_device

    keep_freed_memory()
    device = working_device(request.context.device, observer.notice)
    show_progress = observer.trained if isinstance(observer, ProgressObserver) else lambda _: None
    for trial_id, commit in train_cohort(request, device, observer.notice, show_progress):
        observer.epoch(trial_id, commit)


def _retrace(job: RetraceJob, observer: Observer) -> None:
    from trainable.retracing import retrace
    from trainable.training.device import keep_freed_memory, working_device

    keep_freed_memory()
    retrace(job, working_device(job.context.device, observer.notice))


def _decode(job: DecodeJob, observer: Observer) -> None:
    store = job.context.store
    corpus = job.context.corpus()
    commit = store.trial(job.trial.id).commits()[job.epoch - 1]
    decoded = store.decoded(job.trial.id, job.key)
    if decoded.commit_like(commit) is None:
        evaluations = _decoded_evaluations(job, commit, corpus, observer)
        decoded.write({**commit, **scores_of(evaluations)}, example_table(job.epoch, evaluations))
    _rescorer(job.context, corpus, observer).update(decoded, [commit])


def _decoded_evaluations(
    job: DecodeJob, commit: Commit, corpus: Corpus, observer: Observer
) -> dict[str, Evaluation]:
    from trainable.trainers import trainer_for
    from trainable.training.device import one_fast_thread, working_device

    store = job.context.store
    folder = store.trial(job.trial.id)
    with one_fast_thread():
        device = working_device(job.context.device, observer.notice)
        trainer = trainer_for([job.trial], corpus, device, store)
        trainer.restore(0, folder.checked_file("weights", commit))
        outputs = {split: trainer.decode(0, split, job.decoding) for split in SCORED_SPLITS}

    # Accuracy does not depend on the decoding and costs several times as much, so it is reused.
    greedy_folder = store.decoded(job.trial.id, job.greedy_key) if job.greedy_key else folder
    greedy = greedy_folder.examples(job.epoch)
    evaluations = {}
    for split in SCORED_SPLITS:
        count = OutputCounter(job.trial, corpus, split)
        evaluations[split] = count(outputs[split], accuracy_counts(greedy, split))
    return evaluations


def _decode_test(job: DecodeTestJob, observer: Observer) -> None:
    store = job.context.store
    corpus = job.context.corpus()
    stored = store.trial(job.trial.id).commits()
    commits = [stored[epoch - 1] for epoch in job.epochs]
    decoded = store.decoded(job.trial.id, job.key)
    if missing := [commit for commit in commits if decoded.commit_like(commit) is None]:
        _write_with_test(job, decoded, missing, corpus, observer)
    rescorer = _rescorer(job.context, corpus, observer)
    for commit in commits:
        # One at a time, as among several only those that beat the earlier ones are resampled.
        rescorer.update(decoded, [commit])


def _write_with_test(
    job: DecodeTestJob, decoded: Decoded, commits: list[Commit], corpus: Corpus, observer: Observer
) -> None:
    """Store each epoch again, with its outputs for validation as they are, and those for test."""
    from trainable.trainers import trainer_for
    from trainable.trainers.pretrained import PretrainedTrainer
    from trainable.training.device import keep_freed_memory, one_fast_thread, working_device

    store = job.context.store
    folder = store.trial(job.trial.id)
    keep_freed_memory()
    with one_fast_thread():
        device = working_device(job.context.device, observer.notice)
        trainer = trainer_for([job.trial], corpus, device, store)
        assert isinstance(trainer, PretrainedTrainer)
        for commit in commits:
            epoch = commit["epoch"]
            trainer.restore(0, folder.checked_file("weights", commit))
            test = {"test": trainer.evaluate_split("test")}
            examples = joined(folder.examples(epoch), example_table(epoch, test))
            decoded.write({**commit, **scores_of(test)}, examples)


def _score(job: ScoreJob, observer: Observer) -> None:
    store = job.context.store
    rescorer = _rescorer(job.context, job.context.corpus(), observer)
    for trial_id, epochs in job.epochs.items():
        folder = store.trial(trial_id)
        rescorer.update(folder, folder.commits()[:epochs])


def _score_selected(job: ScoreSelectedJob, observer: Observer) -> None:
    store = job.context.store
    rescorer = _rescorer(job.context, job.context.corpus(), observer)
    trial = store.trial(job.trial_id)
    for epoch, key in job.epochs:
        folder = store.decoded(job.trial_id, key) if key else trial
        rescorer.update(folder, [trial.commits()[epoch - 1]])


def _rescorer(context: Context, corpus: Corpus, observer: Observer) -> Rescorer:
    return Rescorer(context.output_metrics, corpus, context.store, context.device, observer.notice)
