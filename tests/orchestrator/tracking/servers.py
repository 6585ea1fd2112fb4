"""Stand-ins for an MLflow server and a W&B server, on loopback, for the real clients to talk to."""

import gzip
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(answer):
    """answer(path, body) gives a status and JSON, or None to hang up. Yields HOST:PORT."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers.get("Content-Encoding") == "gzip":
                body = gzip.decompress(body)
            if reply := answer(self.path, json.loads(body) if body.startswith(b"{") else {}):
                content = json.dumps(reply[1]).encode()
                self.send_response(reply[0])
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_PUT = do_POST

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def willing_mlflow(path, body):
    """It takes everything, and keeps nothing."""
    run = {"info": {"run_id": "a" * 32, "experiment_id": "1", "status": "RUNNING"}, "data": {}}
    experiment = {"experiment_id": "1", "name": "mine", "lifecycle_stage": "active"}
    return 200, {"experiment": experiment, "run": run, "run_info": run["info"]}


class Wandb:
    """It knows no run yet, but for the deleted ones, which it refuses with this status."""

    def __init__(self, is_deleted, status):
        self.is_deleted = is_deleted
        self.status = status
        self.exit_codes = {}

    def __call__(self, path, body):
        if path.endswith("/file_stream"):
            if "exitcode" in body:
                self.exit_codes[path.split("/")[-2]] = body["exitcode"]
            return 200, {}
        query = body.get("query", "")
        given = body.get("variables") or {}
        if "upsertBucket" in query:
            name = given.get("name") or given["id"]
            if self.is_deleted(name):
                message = f"run {name} was previously created and deleted; try a new run id"
                return self.status, {"errors": [{"message": message}]}
            project = {"id": "p", "name": "paper", "entity": {"id": "e", "name": "me"}}
            bucket = {"id": name, "name": name, "displayName": name, "project": project}
            return 200, {"data": {"upsertBucket": {"bucket": bucket, "inserted": True}}}
        if "createRunFiles" in query:
            return 200, {"data": {"createRunFiles": {"uploadHeaders": [], "files": []}}}
        if "viewer" in query:
            viewer = {"id": "u", "entity": "me", "username": "me", "teams": {"edges": []}}
            return 200, {"data": {"viewer": viewer}}
        return 200, {"data": {}}
