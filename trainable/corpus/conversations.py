"""Conversations, which a corpus holds as records: each field is a role, and its value a message."""

from collections.abc import Sequence
from typing import NamedTuple

CONVERSATIONS = "messages"
"""The kind of such a corpus."""

SYSTEM = "system"
USER = "user"
ASSISTANT = "assistant"
ROLES = (SYSTEM, USER, ASSISTANT)


class Message(NamedTuple):
    role: str
    content: str


Conversation = Sequence[Message]
