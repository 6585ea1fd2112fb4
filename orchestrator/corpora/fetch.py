"""Downloading public corpora, checked against the checksums of the revision that we support."""

import hashlib
from collections.abc import Mapping, Sequence
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from orchestrator.outputs import writing_output
from trainable.errors import InputError, unknown
from trainable.files import file_checksum, read_toml, refuse_url
from trainable.redaction import without_credentials

TIMEOUT_SECONDS = 60
MAX_BYTES = 100_000_000

_WAY_OUT = "Try again, or give a mirror with --url."


class Download(NamedTuple):
    url: str
    checksums: Mapping[str, str]
    """Each file's SHA-256, by its path below the URL."""
    credit: str
    unchecked: Sequence[str] = ()
    """The files for which we have no checksum."""

    @property
    def caveat(self) -> str | None:
        if not self.unchecked:
            return None
        return f"Not checked, since no checksum is known: {', '.join(self.unchecked)}."


DOWNLOADS = {
    name: Download(**about)
    for name, about in read_toml(Path(__file__).with_name("downloads.toml")).items()
}


def fetch_corpus(name: str, folder: Path | str, *, url: str | None = None) -> None:
    """Download whichever of the corpus's files `folder` lacks, from `url` if it is a mirror."""
    refuse_url(folder)
    if name not in DOWNLOADS:
        raise InputError(unknown("corpus", name, DOWNLOADS))
    download = DOWNLOADS[name]
    for file in (*download.checksums, *download.unchecked):
        path = Path(folder) / file
        checksum = download.checksums.get(file)
        if path.exists():
            if checksum and file_checksum(path) != checksum:
                raise InputError(
                    f"{path}: not the published file. Delete it, or choose another --out."
                )
            continue
        address = f"{(url or download.url).rstrip('/')}/{file}"
        content = _download(address)
        if checksum and hashlib.sha256(content).hexdigest() != checksum:
            raise InputError(f"{address}: its checksum is wrong, so it was not kept. {_WAY_OUT}")
        with writing_output(path) as draft:
            draft.write_bytes(content)


def _download(address: str) -> bytes:
    """The whole file. Its length is checked, since it may have no checksum."""
    try:
        with urlopen(address, timeout=TIMEOUT_SECONDS) as response:
            content: bytes = response.read(MAX_BYTES + 1)
            promised = int(response.headers.get("Content-Length", 0))
    except (OSError, HTTPException, ValueError) as error:
        cause = without_credentials(str(error), address)
        raise InputError(f"{address}: cannot download it ({cause}). {_WAY_OUT}") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{address}: over {MAX_BYTES:,} bytes, so it was not kept. {_WAY_OUT}")
    if len(content) < promised:
        raise InputError(f"{address}: it was cut short, so it was not kept. {_WAY_OUT}")
    return content
