import os

from trainable.access import use_credentials


def test_the_launchers_key_is_not_mixed_with_a_nodes_session(monkeypatch):
    own = {"AWS_ACCESS_KEY_ID": "node", "AWS_SESSION_TOKEN": "node's"}
    monkeypatch.setattr(os, "environ", dict(own))
    use_credentials({"AWS_REGION": "eu-west-1"})
    assert os.environ == own | {"AWS_REGION": "eu-west-1"}
    use_credentials({"AWS_ACCESS_KEY_ID": "launcher"})
    assert os.environ == {"AWS_ACCESS_KEY_ID": "launcher", "AWS_REGION": "eu-west-1"}
