"""The page of a run that may still be training, served to whoever on this machine has its token."""

import hashlib
import re
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs

from orchestrator.render.plots.interactive import library
from orchestrator.report import report_of
from orchestrator.report.page import report_page
from orchestrator.rows.run import Run
from orchestrator.rows.systems import System
from orchestrator.runs.registry import Runs
from orchestrator.status.reading import read_status
from orchestrator.status.run import RunStatus
from trainable.errors import D2TError, InputError
from trainable.store import Store

ADDRESS = "127.0.0.1"
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
"""With any port, as a tunnel may change it. Another name could be a web page's, rebound to us."""
REFUSAL = "Open the whole address that `d2tctl report --serve` printed, with its token"
LIBRARY = "plotly.js"
REST_SECONDS = 1.0
REST_FACTOR = 4
"""After each look at the store it rests so many times as long, to leave the CPU to training."""


def serve_report(
    name: str | None,
    table: str,
    paper: bool,
    system: System,
    results: Path | str,
    port: int,
    notice: Callable[[str], None],
) -> None:
    """Until it is interrupted."""
    store = Store(results)
    run_name = Runs(store).load(name).name  # Another run may become the latest meanwhile.
    # It stays in the address, since a browser would send a cookie to every port of this machine.
    token = secrets.token_hex(24)

    def page_of(status: RunStatus) -> str:
        report = report_of(Run(store, status), table, paper, system)
        page = report_page(report.chooser, report.sections, is_live=True)
        return page.replace(f'<script src="{LIBRARY}"', f'<script src="{LIBRARY}?token={token}"')

    page = LivePage(lambda: read_status(store, Runs(store).load(run_name)), page_of, notice)
    with Server(page, port, token) as server:
        notice(f"{run_name} is at {server.url} until you press Ctrl+C.")
        server.serve_forever()


class Page(NamedTuple):
    content: bytes
    tag: str


class LivePage:
    """Requests get the latest page at once. Each wakes a thread that makes the next one."""

    def __init__(
        self,
        look: Callable[[], RunStatus],
        page_of: Callable[[RunStatus], str],
        notice: Callable[[str], None],
    ) -> None:
        self._look = look
        self._page_of = page_of
        self._notice = notice
        self._status: RunStatus | None = None
        self._is_wanted = threading.Event()
        self.trouble = ""
        self._renew()
        threading.Thread(target=self._keep_current, daemon=True).start()

    def latest(self) -> Page:
        self._is_wanted.set()
        return self._page

    def _renew(self) -> None:
        if (status := self._look()) != self._status:
            content = self._page_of(status).encode()
            self._page = Page(content, f'"{hashlib.sha256(content).hexdigest()}"')
            self._status = status

    def _keep_current(self) -> None:
        while self._is_wanted.wait():
            self._is_wanted.clear()
            start = time.monotonic()
            trouble = ""
            try:
                self._renew()
            except Exception as error:  # The store may be in any state, and then mended.
                trouble = str(error) if isinstance(error, D2TError) else repr(error)
                if trouble != self.trouble:
                    self._notice(f"The page is not up to date: {trouble}")
            self.trouble = trouble
            time.sleep(max(REST_SECONDS, REST_FACTOR * (time.monotonic() - start)))


class Server(ThreadingHTTPServer):
    def __init__(self, page: LivePage, port: int, token: str) -> None:
        self.page = page
        self._token = token
        try:
            super().__init__((ADDRESS, port), _Handler)
        except (OSError, OverflowError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"--port {port}: {cause}. Give another, or none.") from error

    @property
    def url(self) -> str:
        return f"http://{ADDRESS}:{self.server_address[1]}/?token={self._token}"

    def admits(self, query: str) -> bool:
        given = parse_qs(query).get("token", [""])[0]
        return secrets.compare_digest(given.encode(), self._token.encode())


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        live = self.server.page
        if not (OWN_HOST.fullmatch(self.headers.get("Host", "")) and self.server.admits(query)):
            self.send_error(HTTPStatus.FORBIDDEN, explain=REFUSAL)
        elif path == "/":
            content, tag = live.latest()
            is_known = self.headers.get("If-None-Match") == tag
            headers = {"ETag": tag, "Is-Stale": "yes" if live.trouble else "no"}
            self._send(None if is_known else content, "text/html", headers)
        elif path == f"/{LIBRARY}":
            self._send(library().encode(), "text/javascript", {})
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _send(self, content: bytes | None, kind: str, headers: dict[str, str]) -> None:
        self.send_response(HTTPStatus.NOT_MODIFIED if content is None else HTTPStatus.OK)
        if content is not None:
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(content)))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):  # The reader has closed the tab.
            self.wfile.write(content or b"")

    def end_headers(self) -> None:
        """Errors get these too."""
        self.send_header("Cache-Control", "no-store")
        self.send_header("Referrer-Policy", "no-referrer")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("X-Frame-Options", "DENY")
        super().end_headers()

    def log_message(self, format: str, *arguments: object) -> None:
        """A line for each request would bury the address, and repeat the token."""
