"""Weights & Biases: a group for the run, and in it one of W&B's runs for each trial."""

from pathlib import Path
from typing import Any

import wandb

from orchestrator.tracking.history import History
from trainable.files import content_hash, drafting, publish, read_json, write_json

LAST_EPOCH = "d2tctl.json"
"""In an offline run's folder, since there is no server to ask."""


class Sink:
    def __init__(self, project: str, run: str) -> None:
        settings = wandb.setup().settings
        self._project, self._run = project or settings.project or "d2tctl", run
        self._root = Path(settings.root_dir, "wandb")
        self.is_watched = settings.mode not in ("offline", "dryrun")
        # Or it would ask for a key, from a thread and under the display of the progress.
        if settings.mode == "online" and not wandb.login(prompt=False):
            raise ConnectionError("you are not logged in. Run `wandb login`, or `wandb offline`")

    def send(self, history: History) -> None:
        run_id = f"{history.id}{content_hash([self._project, self._run])[:6]}"
        if self.is_watched:
            with self._open(run_id, history, resume="allow") as run:
                _log(run, history, known=max(0, run.step - 1))
            return
        notes = self._root.glob(f"offline-run-*-{run_id}/{LAST_EPOCH}")
        known = max((read_json(path)["epoch"] for path in notes), default=0)
        if known >= len(history.epochs):
            return
        # Written aside, so that a kill leaves no part of it for `wandb sync`.
        with drafting(self._root / run_id, folder=True) as draft:
            with self._open(run_id, history, dir=draft) as run:
                _log(run, history, known)
                folder = Path(run.settings.sync_dir)
            write_json(folder / LAST_EPOCH, {"epoch": len(history.epochs)})
            publish(folder, self._root / f"offline-run-{len(history.epochs):04d}-{run_id}")

    def _open(self, run_id: str, history: History, **options: Any) -> Any:
        # The machine and the code that send a trial are not those that trained it.
        settings = wandb.Settings(
            silent=True,
            console="off",
            disable_git=True,
            save_code=False,
            x_disable_meta=True,
            x_disable_stats=True,
            x_save_requirements=False,
        )
        return wandb.init(
            project=self._project,
            group=self._run,
            id=run_id,
            name=history.label,
            config=dict(history.settings),
            reinit="create_new",
            settings=settings,
            **options,
        )


def _log(run: Any, history: History, known: int) -> None:
    for step, values in enumerate(history.epochs[known:], start=known + 1):
        run.log(values, step=step, commit=True)
