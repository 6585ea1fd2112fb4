"""Taking credentials and the machine's folders out of text that is shown, stored or sent."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from urllib.parse import unquote

HIDDEN = "***"
SECRET_VARIABLE = re.compile(r"(PASSWORD|TOKEN|SECRET|_KEY|_KEY_ID)$")
LEAST_SECRET_LENGTH = 6
"""A variable with a shorter value is a switch, such as HF_HUB_DISABLE_IMPLICIT_TOKEN=1."""

# One slash is enough, since pathlib makes one of two.
_LOGIN = re.compile(r"(\w:/{1,2})\S+@")
_QUERY = re.compile(r"(\w:/[^\s?]*\?)[^\s'\"]*[^\s'\".,:;)]")
_OUR_ROOT = Path(__file__).parent.parent
_LIBRARIES = re.compile(r'(?<=File ")/[^"\n]*/(site|dist)-packages/')
_QUOTED_PATH = re.compile(r"""(?<=(['"]))/[^'"\n]+(?=\1)""")
_BARE_PATH = re.compile(r"""(?<![^\s'"(\[=,])/[^\s/'"]+/[^\s'",:)\]]*""")


def without_logins(text: str) -> str:
    """The text with the user, the password and the query of each URL hidden.

    >>> without_logins("https://me:hunter2@host/runs?key=abc: no answer")
    'https://***@host/runs?***: no answer'
    """
    text = _LOGIN.sub(rf"\1{HIDDEN}@", text)
    return _QUERY.sub(rf"\1{HIDDEN}", text)


def without_credentials(text: str, *urls: str) -> str:
    """A library's message, without any secret that it quotes from these URLs or the environment.

    >>> without_credentials("nonnumeric port: 'hunter2@host'", "http://me:hunter2@host")
    "nonnumeric port: '***@host'"
    """
    secrets = set(_secrets_in_environment())
    for url in urls:
        secrets.update(_secrets_in(url))
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", HIDDEN, text)
    return without_logins(text)


def shareable(text: str, *folders: Path) -> str:
    """A traceback or a message with no credential and no absolute path.

    A path in one of these folders is given from there, and a module's from its package. Of any
    other, only the last name is left.

    >>> shareable("/home/me/results/a.json: no '/home/me/my data/b.csv'", Path("/home/me/results"))
    "a.json: no 'b.csv'"
    """
    for folder in folders:
        for spelling in (folder.absolute(), folder.resolve()):
            text = re.sub(rf"(?<![\w./]){re.escape(str(spelling))}/", "", text)
    text = _LIBRARIES.sub("", text)
    text = re.sub(rf"{re.escape(str(_OUR_ROOT))}/(?=(orchestrator|trainable)/)", "", text)
    for pattern in (_QUOTED_PATH, _BARE_PATH):
        text = pattern.sub(lambda path: _last_name(path[0]), text)
    return without_credentials(text)


def _last_name(path: str) -> str:
    is_home = PurePath(path) == PurePath(os.path.expanduser("~"))
    return "~" if is_home else PurePath(path).name


def _secrets_in_environment() -> Iterator[str]:
    for name, value in os.environ.items():
        if SECRET_VARIABLE.search(name) and len(value.strip()) >= LEAST_SECRET_LENGTH:
            yield value.strip()


def _secrets_in(url: str) -> Iterator[str]:
    """The URL's login and the values of its query, as written and unescaped."""
    _, _, after_scheme = url.partition("://")
    login, _, place = after_scheme.rpartition("@")
    _, _, password = login.partition(":")
    _, _, query = place.partition("?")
    # A parser cuts a password at any sign that was not escaped, and may quote one piece.
    pieces = re.split(r"[:/?#@]", login)
    for secret in (password, *pieces, *re.findall(r"=([^&]*)", query)):
        yield secret
        yield unquote(secret)
