"""A driver that has a node send 400 MB through the relay and fetch them again, and says how much
the two processes grew. Its arguments are the cluster's address and the results folder."""

import hashlib
import json
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

import ray

from orchestrator.execution.ray.preflight import connect
from orchestrator.execution.ray.sharing import share_results
from orchestrator.execution.ray.shipping import copy_code
from trainable.store.backends import open_backend


def peak_bytes(*_):
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


@ray.remote
def there_and_back(access):
    backend = open_backend(access.open())
    assert backend.address != access.results
    sent = hashlib.sha256()

    def chunks():
        for _ in range(80):
            chunk = random.randbytes(5_000_000)
            sent.update(chunk)
            yield chunk

    before = peak_bytes()
    start = time.monotonic()
    backend.put("trials/weights", chunks())
    halfway = time.monotonic()
    copy = backend.local("trials", backend.list("trials")) / "weights"
    seconds = [halfway - start, time.monotonic() - halfway]
    with copy.open("rb") as file:
        is_whole = hashlib.file_digest(file, "sha256").digest() == sent.digest()
    return {"is_whole": is_whole, "worker_grew": peak_bytes() - before, "seconds": seconds}


def main(address, results):
    with tempfile.TemporaryDirectory() as folder:
        connect(address, copy_code(Path(folder)))
    access = share_results(results)
    before = ray.get(access.relay.__ray_call__.remote(peak_bytes))
    found = ray.get(there_and_back.remote(access))
    found["relay_grew"] = ray.get(access.relay.__ray_call__.remote(peak_bytes)) - before
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
