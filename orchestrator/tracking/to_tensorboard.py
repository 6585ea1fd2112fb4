"""TensorBoard: a folder for each trial. Each event file arrives whole, named for its last epoch."""

import re
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import metadata
from tensorboard.plugins.hparams.api_pb2 import STATUS_FAILURE
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData, SessionEndInfo
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from orchestrator.tracking.history import TrialHistory
from trainable.drafts import drafting, publish, sync
from trainable.files import entries

EVENT_FILE = re.compile(r"events\.out\.tfevents\.(\d+)\.d2tctl")
MAX_LABEL_BYTES = 150


class TensorBoardTracker:
    is_live = True

    def __init__(self, folder: str, run: str) -> None:
        self._folder = Path(folder, run)

    def send(self, history: TrialHistory) -> None:
        folder = self._folder_of(history)
        known = _last_written_epoch(folder)
        path = folder / f"events.out.tfevents.{history.last_epoch:010d}.d2tctl"
        failure = path.with_name(f"{path.name}.failed")
        # TensorBoard heeds only the first status that it finds, and a trial may be tried again.
        for earlier in folder.glob("*.d2tctl.failed"):
            if earlier != failure or not history.has_failed:
                earlier.unlink()
        if history.last_epoch >= known and not path.exists():
            summaries = [] if known else [(0, hparams_pb(history.settings, history.id))]
            for epoch, curves in history.after(known).items():
                summaries.append((epoch, _scalars(curves)))
            _write(path, summaries)
        if history.has_failed and not failure.exists():
            last = history.last_epoch
            _write(failure, [(last, _failed_session()), (last, _scalars({"failed": 1}))])

    def _folder_of(self, history: TrialHistory) -> Path:
        """A trial's folder is found by its id, since its label changes if a study gains an axis."""
        label = re.sub(r"[^\w=.+-]+", "_", history.label)
        label = label.encode()[:MAX_LABEL_BYTES].decode(errors="ignore")
        new = self._folder / f"{label}_{history.id}"
        return next(self._folder.glob(f"*_{history.id}"), new)


def _last_written_epoch(folder: Path) -> int:
    last = 0
    for path in entries(folder):
        if name := EVENT_FILE.fullmatch(path.name):
            last = max(last, int(name[1]))
    return last


def _scalars(scalars: dict[str, float]) -> Summary:
    values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
    return Summary(value=values)


def _failed_session() -> Summary:
    """The status by which the HParams tab filters."""
    data = HParamsPluginData(session_end_info=SessionEndInfo(status=STATUS_FAILURE))
    value = Summary.Value(
        tag=metadata.SESSION_END_INFO_TAG,
        metadata=metadata.create_summary_metadata(data),
        tensor=metadata.NULL_TENSOR,
    )
    return Summary(value=[value])


def _write(path: Path, summaries: list[tuple[int, Summary]]) -> None:
    now = time.time()
    events = [Event(wall_time=now, file_version="brain.Event:2")]
    events += [Event(wall_time=now, step=step, summary=summary) for step, summary in summaries]
    # Under another name until it is whole, since TensorBoard reads all that has "tfevents".
    with drafting(path.with_name("events")) as draft:
        with draft.open("wb") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())
        sync(draft)
        publish(draft, path)
