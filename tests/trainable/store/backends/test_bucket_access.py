"""URLs, endpoints and credentials, and the message for each that is wrong."""

import json
import shutil
import ssl
import subprocess
import sys
import traceback
from pathlib import Path

import pytest

from tests.buckets import KEYS, Proxy
from trainable.errors import InputError
from trainable.store.backends import bucket as bucket_module
from trainable.store.backends import bucket_access, open_backend, worker_environment

KEY_ID, SECRET = KEYS.values()


@pytest.fixture
def without_a_client(monkeypatch):
    """Without keys, a client might ask a cloud's metadata address."""
    monkeypatch.setattr(bucket_access, "from_url", lambda *_, **__: pytest.fail("made a client"))


@pytest.fixture
def profile(bucket, seaweed, tmp_path, monkeypatch):
    """Writes the profile "lab", which takes the place of the environment's keys and endpoint."""

    def write(lines):
        endpoint = seaweed.environment["AWS_ENDPOINT_URL"]
        text = f"[profile lab]\nregion = eu-north-1\nendpoint_url = {endpoint}\n{lines}\n"
        (tmp_path / "config").write_text(text)
        monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
        monkeypatch.setenv("AWS_PROFILE", "lab")
        for name in (*KEYS, "AWS_ENDPOINT_URL", "AWS_REGION"):
            monkeypatch.delenv(name)

    return write


def refusal_of(url):
    """All that a traceback would show."""
    with pytest.raises(InputError) as refusal:
        open_backend(url).get("store.json")
    assert "\n" not in str(refusal.value)
    return "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    ("url", "remedy"),
    [
        ("s3://me:hunter2@bucket/r", "cannot hold a password"),
        ("s3://me:hun/ter2 hunter2@bucket/r", "cannot hold a password"),
        ("az://bucket/r?sig=hunter2", "AZURE_STORAGE_ACCOUNT_KEY"),
        ("gs://", "Write gs://BUCKET/PREFIX"),
        ("s3://bucket/../r", "Write s3://BUCKET/PREFIX"),
        ("s3://localhost:9000/bucket", "goes in AWS_ENDPOINT_URL"),
        ("https://me:hunter2@host/bucket", "goes in AWS_ENDPOINT_URL"),
    ],
)
def test_a_wrong_url_is_refused_without_its_password(without_a_client, url, remedy):
    message = refusal_of(url)
    assert remedy in message
    assert "hunter2" not in message


def test_absent_credentials_are_refused_before_any_request(without_a_client):
    assert "found no credentials. Set AWS_ACCESS_KEY_ID" in refusal_of("s3://bucket/r")


def test_a_missing_profile_is_named(without_a_client, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "misspelt")
    assert "(misspelt) could not be found" in refusal_of("s3://bucket/r")


@pytest.mark.parametrize(
    ("endpoint", "remedy"),
    [
        ("http://127.0.0.1:9", "set AWS_ALLOW_HTTP=true"),
        ("127.0.0.1:9", "must be https://HOST"),
        ("https://127.0.0.1:port", "must be https://HOST"),
        ("https://me:hunter2@127.0.0.1:9", "Correct AWS_ENDPOINT_URL,"),
    ],
)
def test_a_wrong_endpoint_is_refused(without_a_client, monkeypatch, endpoint, remedy):
    for name, value in (KEYS | {"AWS_ENDPOINT_URL": endpoint}).items():
        monkeypatch.setenv(name, value)
    message = refusal_of("s3://bucket/r")
    assert remedy in message
    assert "hunter2" not in message


def test_a_missing_extra_is_named(without_a_client, monkeypatch):
    monkeypatch.delitem(sys.modules, bucket_module.__name__)
    monkeypatch.setitem(sys.modules, "obstore.exceptions", None)
    assert "[cloud]" in refusal_of("s3://bucket/r")


@pytest.mark.parametrize("name", KEYS)
def test_wrong_credentials_are_refused_at_once_and_not_shown(bucket, proxy, monkeypatch, name):
    monkeypatch.setenv(name, "mistyped")
    message = refusal_of(bucket)
    assert "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" in message
    assert not any(secret in message for secret in ("mistyped", "<Error>", KEY_ID, SECRET))
    assert len(proxy.requests) == 1


def test_a_missing_bucket_is_no_empty_store_and_is_not_made(bucket):
    backend = open_backend("s3://misspelt/r")
    for call in (lambda key: backend.put(key, b""), backend.list, backend.get):
        with pytest.raises(InputError, match=r"s3://misspelt/r: .* has no such bucket. Create it"):
            call("runs")


def test_credentials_that_may_only_read_can_read(bucket, proxy):
    proxy.fault = lambda request: None if request.method == "GET" else "forbidden"
    backend = open_backend(bucket)
    assert backend.list("trials") == []
    with pytest.raises(InputError, match=r"refused to write \(AccessDenied\)"):
        backend.put("store.json", b"")


def test_a_server_that_never_answered_is_soon_given_up(bucket, proxy, monkeypatch):
    monkeypatch.setattr(bucket_module, "FIRST_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(bucket_access, "QUICK_RETRIES", 0)
    proxy.fault = lambda _: "dropped"
    assert f"{proxy.endpoint} does not answer" in refusal_of(bucket)


@pytest.mark.parametrize("spell", [Path, lambda url: f"{url}/"])
def test_a_path_and_a_last_slash_name_the_same_bucket(bucket, spell):
    url = f"{bucket}/my 100%25 résults"
    open_backend(url).put("runs/a", b"1")
    assert open_backend(spell(url)).address == url
    assert open_backend(bucket).get("my 100%25 résults/runs/a") == b"1"


def test_a_profiles_keys_and_endpoint_are_used_and_reach_workers(bucket, seaweed, profile):
    profile(f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}")
    assert open_backend(bucket).put("runs/a", b"1")
    wanted = seaweed.environment | {"AWS_DEFAULT_REGION": "eu-north-1"}
    del wanted["AWS_REGION"]
    assert worker_environment(bucket) == wanted


def test_keys_that_expire_are_used_and_left_for_each_node_to_renew(bucket, profile, tmp_path):
    keys = {"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET}
    (tmp_path / "keys").write_text(json.dumps(keys | {"Expiration": "2100-01-01T00:00:00Z"}))
    profile(f"credential_process = cat {tmp_path / 'keys'}")
    assert open_backend(bucket).put("runs/a", b"1")
    assert not worker_environment(bucket).keys() & KEYS.keys()


def test_workers_get_only_the_variables_that_the_store_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", "key")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "another service's")
    monkeypatch.setenv("AZURE_FEDERATED_TOKEN_FILE", "/this/machines")
    assert worker_environment("az://container/r") == {"AZURE_STORAGE_ACCOUNT_KEY": "key"}
    assert worker_environment("gs://bucket/r") == worker_environment(tmp_path) == {}


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_private_certificate_is_trusted_once_named(bucket, seaweed, tmp_path, monkeypatch):
    making = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out pem "
        "-subj /CN=lab -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    subprocess.run(making.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "pem", tmp_path / "key")
    proxy = Proxy(seaweed)
    proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.endpoint.replace("http", "https"))
    monkeypatch.setattr(bucket_access, "QUICK_RETRIES", 0)
    with proxy:
        assert "AWS_CA_BUNDLE" in refusal_of(bucket)
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "pem"))
        assert open_backend(bucket).put("runs/a", b"1")
