"""The client of Ray's Jobs API: the process that `launcher` starts for an http:// address.

It speaks HTTP alone, so this machine's Ray and Python need not be the cluster's.
"""

import json
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient

from orchestrator.execution.ray.launcher import STOP_SECONDS, WANTS_TOKEN
from orchestrator.execution.ray.sealing import EVENT_MARK, seal
from orchestrator.execution.ray.serving import Emit, Handler, Request, serve
from orchestrator.execution.ray.shipping import copy_code
from trainable.errors import D2TError, InputError
from trainable.redaction import without_credentials
from trainable.store.sharing import mark_if_bucket, worker_environment

ENTRYPOINT = "exec python -m orchestrator.job"
ANSWER_SECONDS = 20
UPLOAD_SECONDS = 300
RECONNECT_SECONDS = 60
"""How long the cluster may be silent before the job is left to itself."""
LOG_CHARACTERS_PER_SECOND = 50_000
"""Each look fetches the whole log, so a long one is fetched less often."""
SHOWN_LOG_CHARACTERS = 2_000
COMMAND_NOT_FOUND = 127


class NoAnswer(D2TError):
    """A request to the Jobs API failed, or took too long."""


class Jobs:
    def __init__(self, address: str) -> None:
        self._address = address
        try:
            with self._asking():
                self._client = JobSubmissionClient(address)
        except NoAnswer as error:
            raise InputError(
                f"{error} Give --address the URL of Ray's dashboard, whose port is usually 8265. "
                "Unless Ray was told otherwise it listens on the head's 127.0.0.1 alone, so run: "
                "ssh -L 8265:127.0.0.1:8265 HEAD"
            ) from error

    def handle(self, request: Request, emit: Emit) -> None:
        match request["task"]:
            case "inspect":
                self._inspect(request, emit)
            case "list":
                self._list_running(emit)
            case "submit":
                emit("submitted", job=self._submit(request["job"], request["metadata"]))
            case "follow":
                emit("ended", status=self._follow(request["job"], emit))

    def _inspect(self, request: Request, emit: Emit) -> None:
        """Have a short job ask the nodes, and pass its events on."""
        log = []
        events = []

        def collect(_event: str, text: str) -> None:
            if text.startswith(EVENT_MARK):
                events.append(json.loads(text.removeprefix(EVENT_MARK)))
            else:
                log.append(text)

        with mark_if_bucket(request["results"]) as mark:
            job = self._submit(request | {"mark": mark}, {})
            status = self._follow(job, collect)
        # It is not deleted: Ray's monitor would find it missing, and list it again as failed.
        if status == COMMAND_NOT_FOUND:
            raise InputError(
                f"{self._address}: the head has no `python` on its PATH. Start Ray there with its "
                "environment activated."
            )
        if status:
            ending = without_credentials("\n".join(log)[-SHOWN_LOG_CHARACTERS:])
            raise D2TError(f"{self._address}: a job cannot check this cluster. Its log:\n{ending}")
        for event in events:
            emit(**event)

    def _list_running(self, emit: Emit) -> None:
        with self._asking():
            jobs = self._client.list_jobs()
        for job in jobs:
            if job.submission_id and not job.status.is_terminal():
                emit("running", job=job.submission_id, metadata=job.metadata or {})

    def _submit(self, request: Request, metadata: dict[str, str]) -> str:
        variables = worker_environment(request["results"]) | request.get("variables", {})
        with tempfile.TemporaryDirectory(dir=Path.cwd()) as name:
            folder = copy_code(Path(name))
            settings = seal(request | {"variables": variables}, folder)
            # After its own three seconds, Ray would kill a run that is still giving up its leases.
            settings["RAY_JOB_STOP_WAIT_TIME_S"] = str(STOP_SECONDS)
            with self._asking(UPLOAD_SECONDS):
                return self._client.submit_job(
                    entrypoint=ENTRYPOINT,
                    runtime_env={"working_dir": name, "env_vars": settings},
                    metadata=metadata,
                )

    def _follow(self, job: str, emit: Emit) -> int:
        """Emit each line of the job's log until it ends, and give its exit status."""
        shown = 0
        while True:
            details, log = self._look(job)
            has_ended = details.status.is_terminal()
            end = len(log) if has_ended else log.rfind("\n") + 1
            for line in log[shown:end].splitlines():
                emit("line", text=line)
            shown = max(shown, end)
            if has_ended:
                break
            time.sleep(1 + len(log) / LOG_CHARACTERS_PER_SECOND)
        if details.status == JobStatus.FAILED and details.driver_exit_code is None:
            emit("line", text=f"Ray gave the job up: {details.message}")
        return exit_status(details.status, details.driver_exit_code)

    def _look(self, job: str) -> tuple[JobDetails, str]:
        """The job's details and its log, which is whole if they say that it has ended."""
        deadline = time.monotonic() + RECONNECT_SECONDS
        while True:
            try:
                with self._asking():
                    return self._client.get_job_info(job), self._client.get_job_logs(job)
            except NoAnswer:
                if time.monotonic() > deadline:
                    raise
            time.sleep(2)

    @contextmanager
    def _asking(self, seconds: int = ANSWER_SECONDS) -> Iterator[None]:
        """Ray's client has no time limit, and would wait for ever on a connection that is cut."""

        def give_up(*_: object) -> NoReturn:
            raise NoAnswer(f"{self._address}: no answer in {seconds} s.")

        signal.signal(signal.SIGALRM, give_up)
        signal.alarm(seconds)
        try:
            yield
        except AuthenticationError as error:
            raise InputError(f"{self._address}: {WANTS_TOKEN}") from error
        except (OSError, RuntimeError, ValueError) as error:
            cause = without_credentials(str(error)).partition("\n")[0].removesuffix(".")
            raise NoAnswer(f"{self._address}: Ray's Jobs API failed ({cause[:200]}).") from error
        finally:
            signal.alarm(0)


def exit_status(status: JobStatus, code: int | None) -> int:
    """What a shell would have said of the job's command.

    >>> exit_status(JobStatus.FAILED, 2), exit_status(JobStatus.FAILED, -9)
    (2, 137)
    >>> exit_status(JobStatus.STOPPED, None), exit_status(JobStatus.FAILED, None)
    (143, 1)
    """
    if status == JobStatus.SUCCEEDED:
        return 0
    if status == JobStatus.STOPPED:
        return 128 + signal.SIGTERM
    if code is None:
        return 1
    return code if code > 0 else 128 - code


@contextmanager
def session(request: Request) -> Iterator[Handler]:
    yield Jobs(request["address"]).handle


if __name__ == "__main__":
    serve(session)
