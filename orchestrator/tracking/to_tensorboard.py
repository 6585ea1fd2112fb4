"""TensorBoard: a folder for each trial. Each event file arrives whole, named for its last epoch."""

import re
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from orchestrator.tracking.history import History
from trainable.files import drafting, entries, publish, sync

EVENT_FILE = re.compile(r"events\.out\.tfevents\.(\d+)\.d2tctl")


class Sink:
    is_watched = True

    def __init__(self, folder: str, run: str) -> None:
        self._folder = Path(folder, run)

    def send(self, history: History) -> None:
        folder = self._folder_of(history)
        names = (EVENT_FILE.fullmatch(path.name) for path in entries(folder))
        known = max((int(name[1]) for name in names if name), default=0)
        if known >= len(history.epochs):
            return
        now = time.time()
        events = [Event(wall_time=now, file_version="brain.Event:2")]
        if not known:
            settings = hparams_pb(history.settings, history.id)
            events.append(Event(wall_time=now, summary=settings))
        for step, values in enumerate(history.epochs[known:], start=known + 1):
            scalars = [Summary.Value(tag=tag, simple_value=x) for tag, x in values.items()]
            events.append(Event(wall_time=now, step=step, summary=Summary(value=scalars)))
        # Under another name until it is whole, since TensorBoard reads all that has "tfevents".
        with drafting(folder / "events") as draft:
            with draft.open("wb") as file:
                for event in events:
                    RecordWriter(file).write(event.SerializeToString())
            sync(draft)
            publish(draft, folder / f"events.out.tfevents.{len(history.epochs):010d}.d2tctl")

    def _folder_of(self, history: History) -> Path:
        """Its label changes when the study gains an axis, so it is found by its id."""
        label = re.sub(r"[^\w=.+-]+", "_", history.label).encode()[:150].decode(errors="ignore")
        new = self._folder / f"{label}_{history.id}"
        return next(self._folder.glob(f"*_{history.id}"), new)
