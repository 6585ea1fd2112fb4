"""After training: beam search, on the checkpoints that the tables select and on no others."""

from collections.abc import Callable, Iterator

from orchestrator.measuring import measurers
from orchestrator.report.rows import Chooser, Row
from orchestrator.report.run import Checkpoint, Run
from orchestrator.status import RunStatus
from trainable.settings import GREEDY
from trainable.store import Store


def decode_selected(store: Store, status: RunStatus, notice: Callable[[str], None]) -> None:
    manifest = status.manifest
    if manifest.decoding == GREEDY:
        return
    run, measurer = Run(store, status), measurers(store, manifest)
    selected = {
        (each.trial.entry.id, each.record["epoch"]): each
        for row in _rows(Chooser(run, greedy=True))
        for each in row.checkpoints.values()
    }
    left = [each for each in selected.values() if run.decoded(each) is None]
    for number, checkpoint in enumerate(left, start=1):
        entry, record = checkpoint.trial.entry, checkpoint.record
        name = f"{entry.label}, epoch {record['epoch']}"
        if record["epoch"] not in store.trial(entry.id).checkpoints():
            notice(f"{name}: its weights are gone, so its scores stay the greedy ones.")
            continue
        notice(f"Beam search, {number} of {len(left)}: {name}")
        folder = store.decoded(entry.id, manifest.decoding_key)
        if folder.record_like(record) is None:
            _decode(store, run, checkpoint)
        measurer(entry.trial.corpus).update(folder, [record])


def _rows(chooser: Chooser) -> Iterator[Row]:
    yield from chooser.bases
    for target in chooser.run.manifest.selection.targets:
        yield from chooser.block(target)
        yield from (chooser.retuned(base, target) for base in chooser.bases)


def _decode(store: Store, run: Run, checkpoint: Checkpoint) -> None:
    from trainable.redecode import decode_checkpoint

    entry, manifest = checkpoint.trial.entry, run.manifest
    weights = store.trial(entry.id).tensors("weights", checkpoint.record)
    corpus, folder = run.corpus(entry.trial.corpus), store.decoded(entry.id, manifest.decoding_key)
    decode_checkpoint(entry.trial, corpus, checkpoint.record, weights, manifest.decoding, folder)
