from pathlib import Path

import pytest

from tests.support import ROOT
from trainable.errors import InputError
from trainable.redaction import shareable, without_credentials


@pytest.mark.parametrize(
    "url",
    [
        "https://me:hunter2@host/a",
        "https://hunter2@host",
        "postgresql+psycopg://me:p@ss/hunter2#x@host/db",
        "https:/me:hunter2@host/a",
        "https://host/a?signature=hunter2&b=1",
    ],
)
def test_no_error_quotes_a_urls_credentials(url):
    message = str(InputError(f"{url}: no answer."))
    assert "hunter2" not in message and "host" in message and message.endswith(": no answer.")


def test_a_librarys_message_loses_the_pieces_of_a_password_and_the_environments_keys(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "abc123xyz\n")
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    said = "port 'hun', login 'ter 2', header 'Bearer abc123xyz', after 1 hundred tries"
    assert without_credentials(said, "http://me:hun/ter%202@host") == (
        "port '***', login '***', header 'Bearer ***', after 1 hundred tries"
    )


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f'File "{ROOT}/trainable/loop.py", line 3', 'File "trainable/loop.py", line 3'),
        ('File "/a b/lib/site-packages/torch/nn.py", line 3', 'File "torch/nn.py", line 3'),
        ("/my runs/results/trials/a.json: damaged", "trials/a.json: damaged"),
        ("No such file: '/home/me/my data/a.csv'", "No such file: 'a.csv'"),
        ("cannot open /home/me/a.bin (size=/tmp/b/c)", "cannot open a.bin (size=c)"),
        ("a / b, 1/2, km/h and https://host/a/b", "a / b, 1/2, km/h and https://host/a/b"),
    ],
)
def test_a_traceback_keeps_its_sense_without_its_folders(text, left):
    assert shareable(text, Path("/my runs/results")) == left
