"""From a bucket's URL and the user's environment to a client.

obstore reads each cloud's variables itself. For S3, botocore adds what the `aws` command knows
besides: profiles, single sign-on and roles.
"""

import os
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from botocore.exceptions import BotoCoreError, ClientError
from obstore.exceptions import BaseError
from obstore.store import ObjectStore, from_url

from trainable.errors import InputError
from trainable.files import reading
from trainable.redaction import without_credentials
from trainable.store.backends.protocol import Unreachable, names_in

REQUEST_SECONDS = 120.0
QUICK_RETRIES = 3
"""obstore's own, which spare an upload from starting over. Ctrl-C cannot end them."""
RENEWAL = timedelta(minutes=10)
"""botocore renews temporary keys when they have 15 minutes left."""
BUCKET_NAME = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)
FOR_WORKERS = re.compile(
    r"""
    AWS_(ACCESS_KEY_ID | SECRET_ACCESS_KEY | SESSION_TOKEN | (DEFAULT_)?REGION | ALLOW_HTTP
        | ENDPOINT(_URL(_S3)?)? | VIRTUAL_HOSTED_STYLE_REQUEST | REQUEST_PAYER | S3_EXPRESS
        | SERVER_SIDE_ENCRYPTION | SSE_\w+ | CHECKSUM_ALGORITHM | UNSIGNED_PAYLOAD
        | DISABLE_(TAGGING|BULK_DELETE) | EC2_METADATA_DISABLED | METADATA_ENDPOINT)
    | GOOGLE_(SERVICE_ACCOUNT_KEY | BEARER_TOKEN | BASE_URL | ALLOW_HTTP)
    | AZURE_(STORAGE_\w+ | CLIENT_(ID|SECRET) | TENANT_ID | AUTHORITY_(ID|HOST) | ENDPOINT
        | ENCRYPTION_KEY | ALLOW_HTTP)
    """,
    re.VERBOSE,
)
"""Not those that name this machine's files or role, nor the keys of a cloud's other services."""


class Cloud(NamedTuple):
    prefix: str
    """Of its environment variables."""
    endpoints: tuple[str, ...]
    """The variables that may name another server. The first that is set counts."""
    credentials: str
    """How users give theirs."""


CLOUDS = {
    "s3": Cloud(
        "AWS_",
        ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
    ),
    "gs": Cloud("GOOGLE_", ("GOOGLE_BASE_URL",), "GOOGLE_APPLICATION_CREDENTIALS"),
    "az": Cloud(
        "AZURE_",
        ("AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT"),
        "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
    ),
}


class Access:
    """How this process reaches a bucket."""

    def __init__(self, url: str) -> None:
        self.url = _checked_url(url)
        self.scheme = self.url.partition(":")[0]
        self.cloud = CLOUDS[self.scheme]
        self._variables = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(self.cloud.prefix) and value
        }
        self._renewing_keys: Any = None
        if self.scheme == "s3" and not self._says_all():
            self._add_profile()
        named = [self._variables.get(name) for name in self.cloud.endpoints]
        self.endpoint = next(filter(None, named), None)
        self._allows_http = self._variables.get(self._allow_http, "").lower() in ("true", "1")
        if self.endpoint:
            self._check_endpoint(self.endpoint)

    @property
    def origin(self) -> list[str | None]:
        """One URL means other objects on another server, or in another Azure account."""
        return [self.url, self.endpoint, self._variables.get("AZURE_STORAGE_ACCOUNT_NAME")]

    def worker_environment(self) -> dict[str, str]:
        """Keys that would expire are left out: a node renews its own."""
        return {
            name: value for name, value in self._variables.items() if FOR_WORKERS.fullmatch(name)
        }

    def client(self) -> ObjectStore:
        options: Any = {
            "timeout": timedelta(seconds=REQUEST_SECONDS),
            "allow_http": self._allows_http,
        }
        if bundle := self._variables.get("AWS_CA_BUNDLE"):
            with reading(Path(bundle)):
                options["root_certificate"] = Path(bundle).read_bytes()
        retries: Any = {"max_retries": QUICK_RETRIES}
        try:
            return from_url(
                quote(self.url, safe=":/"),
                client_options=options,
                retry_config=retries,
                **(self._s3_settings() if self.scheme == "s3" else {}),
            )
        except (BaseError, ValueError) as error:
            cause = without_credentials(str(error).partition("\n")[0])
            raise Unreachable(
                f"{self.url}: {cause}. Check the variables that start with {self.cloud.prefix}."
            ) from None

    @property
    def _allow_http(self) -> str:
        return f"{self.cloud.prefix}ALLOW_HTTP"

    def _says_all(self) -> bool:
        """Whether the environment leaves nothing to a profile. botocore is slow to start."""
        has_keys = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} <= self._variables.keys()
        return has_keys and any(name in self._variables for name in self.cloud.endpoints)

    def _add_profile(self) -> None:
        """Take from ~/.aws, or from the machine's role, what the environment does not say."""
        from botocore.credentials import RefreshableCredentials
        from botocore.session import Session

        session = Session()
        keys = self._asking_botocore(session.get_credentials)
        if keys is None:
            raise Unreachable(f"{self.url}: found no credentials. Set {self.cloud.credentials}.")
        profile = session.get_scoped_config()
        services = session.full_config.get("services", {}).get(profile.get("services"), {})
        found = {
            "AWS_DEFAULT_REGION": profile.get("region"),
            "AWS_CA_BUNDLE": profile.get("ca_bundle"),
        }
        if not any(name in self._variables for name in self.cloud.endpoints):
            for_s3 = services.get("s3", {}).get("endpoint_url")
            found["AWS_ENDPOINT_URL"] = for_s3 or profile.get("endpoint_url")
        self._variables = _without_empty(found) | self._variables
        if isinstance(keys, RefreshableCredentials) and keys.method != "env":
            self._renewing_keys = keys
        else:
            self._variables.pop("AWS_SESSION_TOKEN", None)
            self._variables |= _without_empty(
                {
                    "AWS_ACCESS_KEY_ID": keys.access_key,
                    "AWS_SECRET_ACCESS_KEY": keys.secret_key,
                    "AWS_SESSION_TOKEN": keys.token,
                }
            )

    def _asking_botocore(self, ask: Callable[[], Any]) -> Any:
        try:
            return ask()
        except (BotoCoreError, ClientError) as error:
            cause = without_credentials(str(error).partition("\n")[0]).rstrip(". ")
            raise Unreachable(
                f"{self.url}: {cause}. Sign in again, or set {self.cloud.credentials}."
            ) from None

    def _s3_settings(self) -> dict[str, Any]:
        """Always with keys, so that obstore never searches for some by itself."""
        region = self._variables.get("AWS_REGION") or self._variables.get("AWS_DEFAULT_REGION")
        settings: dict[str, Any] = _without_empty({"region": region, "endpoint": self.endpoint})
        if self._renewing_keys is None:
            return settings | _without_empty(
                {
                    "access_key_id": self._variables["AWS_ACCESS_KEY_ID"],
                    "secret_access_key": self._variables["AWS_SECRET_ACCESS_KEY"],
                    "session_token": self._variables.get("AWS_SESSION_TOKEN"),
                }
            )
        self._renewed_keys()  # An ended sign-in is reported here, and not from within a request.
        return settings | {"credential_provider": self._renewed_keys}

    def _renewed_keys(self) -> dict[str, Any]:
        keys = self._asking_botocore(self._renewing_keys.get_frozen_credentials)
        return {
            "access_key_id": keys.access_key,
            "secret_access_key": keys.secret_key,
            "token": keys.token,
            "expires_at": datetime.now(UTC) + RENEWAL,
        }

    def _check_endpoint(self, endpoint: str) -> None:
        if not _is_servers_url(endpoint):
            # It is not quoted, since it may hold a password.
            raise Unreachable(
                f"{self.url}: its endpoint must be https://HOST[:PORT], with no password. "
                f"Correct {self.endpoint_variable}, and give keys in {self.cloud.credentials}."
            )
        if endpoint.startswith("http:") and not self._allows_http:
            raise Unreachable(
                f"{self.url}: {endpoint} is not encrypted, so others on the network could read "
                f"your results. Use https, or set {self._allow_http}=true."
            )

    @property
    def endpoint_variable(self) -> str:
        return next(
            (name for name in self.cloud.endpoints if name in self._variables),
            self.cloud.endpoints[0],
        )


def _checked_url(url: str) -> str:
    scheme, _, place = url.partition(":/")
    place = place.removeprefix("/").rstrip("/")  # pathlib makes one slash of two.
    bucket = place.partition("/")[0]
    if any(sign in place for sign in "@?#"):
        raise InputError(
            f"{scheme}://…: a bucket's URL cannot hold a password, @, ? or #. Write "
            f"{scheme}://BUCKET/PREFIX, and give keys in {CLOUDS[scheme].credentials}."
        )
    try:
        names_in(place)
        is_sound = BUCKET_NAME.fullmatch(bucket) and place.isprintable()
    except ValueError:
        is_sound = False
    if not is_sound:
        raise InputError(
            f"{scheme}://{place}: not a bucket's URL. Write {scheme}://BUCKET/PREFIX. A server "
            f"of your own goes in {CLOUDS[scheme].endpoints[0]}."
        )
    return f"{scheme}://{place}"


def _is_servers_url(endpoint: str) -> bool:
    try:
        parts = urlsplit(endpoint)
        has_place = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    is_plain = endpoint.isascii() and not re.search(r"[@?#\s]", endpoint)
    return has_place and is_plain and parts.scheme in ("http", "https")


def _without_empty(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
