"""A relay whose calls go straight to its server, pickled as Ray would pickle them."""

import pickle
import uuid

from trainable.store.backends.relay import Relay, RelayServer


def carried(value):
    return pickle.loads(pickle.dumps(value))


def relay_to(folder):
    server = RelayServer(folder)

    def call(method, *arguments):
        try:
            return carried(getattr(server, method)(*carried(arguments)))
        except Exception as error:
            raise carried(error) from None

    return Relay(uuid.uuid4().hex, str(folder), call)
