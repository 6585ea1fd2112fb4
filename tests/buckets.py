"""A real S3 server on loopback, and a proxy that makes it slow or faulty.

A client without keys would ask a cloud's metadata address, so `Seaweed.environment` always has
keys and an endpoint.
"""

import http.client
import os
import socket
import subprocess
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

BUCKET = "studies"
KEYS = {"AWS_ACCESS_KEY_ID": "TESTKEYID0123", "AWS_SECRET_ACCESS_KEY": "test-secret-4567"}
START_SECONDS = 90


def new_url() -> str:
    return f"s3://{BUCKET}/{uuid.uuid4().hex}"


def client_for(url: str) -> tuple[Any, str, str]:
    """The client of the `aws` command, with the URL's bucket and prefix."""
    from botocore.session import Session

    name, _, prefix = url.removeprefix("s3://").partition("/")
    return Session().create_client("s3"), name, f"{prefix}/"


def upload(folder: Path, url: str) -> str:
    """As `aws s3 sync FOLDER URL`."""
    client, name, prefix = client_for(url)
    for path in folder.rglob("*"):
        if path.is_file():
            key = f"{prefix}{path.relative_to(folder)}"
            client.put_object(Bucket=name, Key=key, Body=path.read_bytes())
    return url


def download(url: str, folder: Path) -> Path:
    """As `aws s3 sync URL FOLDER`."""
    client, name, prefix = client_for(url)
    for page in client.get_paginator("list_objects_v2").paginate(Bucket=name, Prefix=prefix):
        for each in page.get("Contents", []):
            path = folder / each["Key"].removeprefix(prefix)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(client.get_object(Bucket=name, Key=each["Key"])["Body"].read())
    return folder


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


class Seaweed:
    """SeaweedFS with one bucket, from the start of a `with` block to its end."""

    def __init__(self, folder: Path, host: str = "127.0.0.1") -> None:
        self.folder = folder
        self.host = host
        parts = ("s3", "master", "volume", "filer")
        flags = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        self._ports = dict(zip(flags, free_ports(len(flags)), strict=True))
        self.port = self._ports["s3.port"]

    @property
    def environment(self) -> dict[str, str]:
        endpoint = f"http://{self.host}:{self.port}"
        return KEYS | {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_METADATA_ENDPOINT": endpoint,
        }

    def __enter__(self) -> "Seaweed":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        command = ["weed", "server", "-s3", f"-dir={self.folder}", "-ip=127.0.0.1"]
        command += [f"-{flag}={port}" for flag, port in self._ports.items()]
        command += [
            f"-s3.ip.bind={self.host}",
            "-master.telemetry=false",
            "-master.electionTimeout=200ms",
            "-master.volumeSizeLimitMB=1000",
            "-volume.max=100",
            "-volume.minFreeSpace=0",
            "-s3.port.iceberg=0",
        ]
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                command, env=os.environ | KEYS, cwd=self.folder, stdout=log, stderr=log
            )
        deadline = time.monotonic() + START_SECONDS
        while not self._is_ready():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError((self.folder / "log").read_text()[-3000:])
            time.sleep(0.1)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        for port in self._ports.values():
            for left in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                left.unlink()

    def _is_ready(self) -> bool:
        """To the filer, a bucket is a folder. Writing a file there makes it, and its volumes."""
        with suppress(OSError, http.client.HTTPException):
            socket.create_connection((self.host, self.port)).close()
            filer = http.client.HTTPConnection("127.0.0.1", self._ports["filer.port"], timeout=30)
            with closing(filer):
                # After the first write, a new server takes no other for 15 s.
                return _write(filer, "first") and _write(filer, "second")
        return False


def _write(filer: http.client.HTTPConnection, name: str) -> bool:
    filer.request("PUT", f"/buckets/{BUCKET}/{name}", b"ready")
    with filer.getresponse() as answer:
        answer.read()
        return answer.status == 201


class Request(NamedTuple):
    method: str
    path: str

    @property
    def kind(self) -> str:
        if "list-type=" in self.path:
            return "LIST"
        return "DELETE" if self.path.endswith("?delete") else self.method


class Proxy(ThreadingHTTPServer):
    """Passes requests on to the server, and notes them.

    `fault` is asked about each, and may say:
    "busy": answer 503. "dropped": hang up. "silent": never answer.
    "lost": pass it on, then hang up. "cut": hang up halfway through the answer.
    "unconditional": pass it on without its condition. "forbidden": answer 403.
    """

    request_queue_size = 128

    def __init__(self, server: Seaweed, delay: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.target = server
        self.delay = delay
        self.fault: Callable[[Request], str | None] = lambda _: None
        self.requests: list[Request] = []
        self.endpoint = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> "Proxy":
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """A client that is killed, or a server that is down, only ends the connection."""


class _Forwarder(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self) -> None:
        super().setup()
        self._upstream = http.client.HTTPConnection(
            self.server.target.host, self.server.target.port
        )

    def finish(self) -> None:
        self._upstream.close()
        super().finish()

    def _forward(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path)
        self.server.requests.append(request)
        fault = self.server.fault(request)
        time.sleep(self.server.delay)
        self.close_connection = fault in ("dropped", "silent", "lost", "cut")
        if fault == "silent":
            self.rfile.read()
        elif fault == "busy":
            self._answer(503, {}, b"<Error><Code>SlowDown</Code></Error>")
        elif fault == "forbidden":
            self._answer(403, {}, b"<Error><Code>AccessDenied</Code></Error>")
        elif fault != "dropped":
            self._pass_on(body, fault)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _forward

    def _pass_on(self, body: bytes, fault: str | None) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        if fault == "unconditional" and headers.pop("if-none-match", None):
            headers = _signed_again(self.command, self.path, headers)
        self._upstream.request(self.command, self.path, body, headers)
        answer = self._upstream.getresponse()
        content = answer.read()
        if fault != "lost":
            self._answer(answer.status, dict(answer.headers), content, is_cut=fault == "cut")

    def _answer(
        self, status: int, headers: dict[str, str], content: bytes, is_cut: bool = False
    ) -> None:
        self.send_response_only(status)
        headers.pop("Transfer-Encoding", None)
        headers.setdefault("Content-Length", str(len(content)))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if is_cut else content)

    def log_message(self, format: str, *args: object) -> None:
        pass


def _signed_again(method: str, path: str, headers: dict[str, str]) -> dict[str, str]:
    """The signature covered the condition."""
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    request = AWSRequest(method, f"http://{headers['host']}{path}", headers)
    SigV4Auth(Credentials(*KEYS.values()), "s3", "us-east-1").add_auth(request)
    return dict(request.headers)
