from orchestrator import run_status
from orchestrator.status.live import LiveStatus
from tests.support import commit
from trainable.store import Store


def test_epochs_show_before_their_group_is_stored_and_count_once(fabricate):
    study = "train.epochs = 5\n[[grid]]\nseed = [0]\n"
    results = fabricate(study, lambda axes, epoch: {} if epoch == 1 else None)
    status = run_status(results=results)
    entry = status.trials[0].entry
    live = LiveStatus(Store(results), status)
    for epoch in (2, 3):
        live.note_trained(entry.id, {**status.trials[0].commits[0], "epoch": epoch})
    assert live.now().counts().epochs_done == 3

    # The worker was killed, and its successor has stored one of them.
    commit(Store(results).claim(entry.id, entry.trial))
    live.note_change(entry.id)
    assert live.now().counts().epochs_done == 2
