"""Loading a model asks the Hub nothing."""

import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from huggingface_hub import is_offline_mode

from tests.pretrained import tiny_writer
from trainable.drafts import write_json
from trainable.files import read_json
from trainable.pretrained.loading import model_of

LOAD = """
import sys, pathlib
from trainable.pretrained.probes import require_fit
require_fit(pathlib.Path(sys.argv[1]))
"""


def test_gpt_neo_is_loaded_without_a_request(tmp_path):
    """In a new process, since it is importing its module that would ask."""
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_POST = do_GET

    command = [sys.executable, "-c", LOAD, tiny_writer(tmp_path / "model", "gpt_neo")]
    env = {k: v for k, v in os.environ.items() if not k.lower().endswith(("_proxy", "_offline"))}
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        Thread(target=hub.serve_forever, daemon=True).start()
        env["HF_ENDPOINT"] = f"http://127.0.0.1:{hub.server_port}"
        env["HF_HOME"] = str(tmp_path / "cache")
        status = subprocess.run(command, env=env, check=False).returncode
        hub.shutdown()
    assert (status, asked) == (0, [])


def test_a_kernel_that_a_config_names_is_not_used_and_later_downloads_still_can_be_made(tmp_path):
    was_offline = is_offline_mode()
    path = tiny_writer(tmp_path, "llama") / "config.json"
    for key in ("attn_implementation", "_attn_implementation"):
        write_json(path, read_json(path) | {key: "kernels-community/flash-attn2"})
        model = model_of(tmp_path)
        assert model.config._attn_implementation == "sdpa" and not model.use_kernels
    assert is_offline_mode() == was_offline
