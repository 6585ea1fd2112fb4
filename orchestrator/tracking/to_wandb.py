"""Weights & Biases: a group for the run, and in it one of W&B's runs for each trial."""

from pathlib import Path
from typing import Any

import wandb

from orchestrator.tracking.history import TrialHistory
from trainable.drafts import delete, drafting, publish, write_json
from trainable.files import content_hash, read_json

LAST_EPOCH = "d2tctl.json"
"""The file that notes an offline run's last epoch, since there is no server to ask."""
MOST_DELETIONS = 20
OPENING_SECONDS = 25
"""Less than a sender's patience, so that a trial that hangs leaves time for the others."""


class WandbTracker:
    def __init__(self, project: str, run: str) -> None:
        settings = wandb.setup().settings
        self._project = project or settings.project or "d2tctl"
        self._run = run
        self._root = Path(settings.root_dir, "wandb")
        self.is_live = settings.mode not in ("offline", "dryrun")
        # W&B would otherwise ask for a key, from a thread and under the display of the progress.
        if settings.mode == "online" and not wandb.login(prompt=False):
            raise ConnectionError("you are not logged in. Run `wandb login`, or `wandb offline`")

    def send(self, history: TrialHistory) -> None:
        run_id = f"{history.id}{content_hash([self._project, self._run])[:6]}"
        if self.is_live:
            run = self._resume(run_id, history)
            _complete(run, history, known=max(0, run.step - 1))
        else:
            self._write_offline(run_id, history)

    def _write_offline(self, run_id: str, history: TrialHistory) -> None:
        """Writes a new folder for `wandb sync`, with the epochs that earlier folders lack."""
        notes = list(map(read_json, self._root.glob(f"offline-run-*-{run_id}/{LAST_EPOCH}")))
        known = max((note["epoch"] for note in notes), default=0)
        ending = "failed" if history.has_failed else ""
        path = self._root / f"offline-run-{history.last_epoch:04d}{ending}-{run_id}"
        if history.last_epoch < known or path.exists():
            return
        # Written aside, so that a kill leaves no part of it for `wandb sync`.
        with drafting(self._root / run_id, folder=True) as draft:
            run = self._open(run_id, history, dir=draft)
            folder = Path(run.settings.sync_dir)
            _complete(run, history, known)
            delete(folder / "logs")  # They name this machine's folders, and no upload needs them.
            write_json(folder / LAST_EPOCH, {"epoch": history.last_epoch})
            publish(folder, path)

    def _resume(self, run_id: str, history: TrialHistory) -> Any:
        """W&B never reuses the id of a deleted run, so the trial then goes on under the next."""
        for number in range(1, MOST_DELETIONS + 1):
            numbered = run_id if number == 1 else f"{run_id}-{number}"
            try:
                return self._open(numbered, history, resume="allow")
            except wandb.Error as error:
                if "deleted" not in str(error):
                    raise
        raise ConnectionError(f"{history.label} has been deleted there {MOST_DELETIONS} times")

    def _open(self, run_id: str, history: TrialHistory, **options: Any) -> Any:
        # The machine and the code that send a trial are not those that trained it.
        settings = wandb.Settings(
            silent=True,
            console="off",
            disable_git=True,
            save_code=False,
            host="d2tctl",
            program="d2tctl",
            init_timeout=OPENING_SECONDS,
            x_disable_machine_info=True,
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


def _complete(run: Any, history: TrialHistory, known: int) -> None:
    """Logs the epochs after the `known` one, and closes W&B's run."""
    try:
        for epoch, curves in history.after(known).items():
            run.log(curves, step=epoch, commit=True)
    finally:
        run.finish(exit_code=1 if history.has_failed else 0)
