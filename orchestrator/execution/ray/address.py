"""What --address can name: this machine, a cluster that it is a node of, or Ray's Jobs API."""

import os
import re

from trainable.errors import InputError

IN_JOB = "D2TCTL_IN_JOB"
"""Is set in a job that d2tctl has submitted."""
JOBS_API = re.compile(r"https?://[^\s/@?#]+[^\s@?#]*")


def cluster_address(given: str | None) -> str | None:
    """The address that was given, or else RAY_ADDRESS. None means this machine."""
    address = given or os.environ.get("RAY_ADDRESS")
    if not address or address == "local":
        return None
    if is_jobs_api(address):
        # The run keeps the URL, by which its owner resumes it. Its job is already there.
        return os.environ["RAY_ADDRESS"] if IN_JOB in os.environ else address.rstrip("/")
    if any(sign in address for sign in "@?/"):
        # It is not quoted, since it may hold a password.
        raise InputError(
            "--address and RAY_ADDRESS take HOST:PORT, auto, local or http://HEAD:8265, and no "
            "password or query. Put a cluster's token in RAY_AUTH_TOKEN."
        )
    return address


def is_jobs_api(address: str | None) -> bool:
    """
    >>> is_jobs_api("http://head:8265"), is_jobs_api("head:6379"), is_jobs_api(None)
    (True, False, False)
    """
    return address is not None and JOBS_API.fullmatch(address) is not None
