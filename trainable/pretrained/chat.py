"""How a conversation is written out for a model: by its tokeniser's chat template, or plainly.

Every text here is fenced: see `special_tokens`.
"""

import json
import re
from collections.abc import Sequence
from datetime import date
from typing import Any, Protocol

from jinja2 import TemplateError

from trainable.corpus.conversations import ASSISTANT, SYSTEM, USER, Conversation, Message
from trainable.model_folder import Unfit, first_line
from trainable.pretrained.special_tokens import FENCE, Affixes, SpecialTokens

FIXED_DATE = date(2024, 7, 26)
"""For templates that tell the model today's date, which would make each day's results differ."""
WITHOUT_THINKING = "{%- set enable_thinking = enable_thinking | default(false) -%}"
"""References have no reasoning, so a model that can answer without any is asked to."""
TURN_OFF = 'Set model.chat = "off", or name another model.'

_TODAY = re.compile(r"""strftime_now\(\s*(['"])(?P<format>.*?)\1\s*\)""")
_QUESTION = "Question0"
_ANSWER = "Answer0"


class ChatFormat(Protocol):
    end: int
    """The token that ends an answer."""
    input_affixes: Affixes
    """The tokens that go around a written conversation."""

    def write(self, conversations: Sequence[Conversation]) -> list[str]:
        """Each conversation, up to where the model's answer starts."""

    def closing_tokens(self, ending: str) -> int:
        """How many tokens an input has from this ending of its last message on."""

    def encode_answers(self, texts: Sequence[str]) -> list[list[int]]:
        """A decoder-only model's answers, without their end."""

    def jinja(self) -> str:
        """The chat template with which `transformers` encodes a conversation in this way."""


class PlainFormat:
    """For a model without a chat template. A line break follows an input, and two any other."""

    def __init__(self, tokenizer: Any, special: SpecialTokens, *, has_encoder: bool) -> None:
        self._tokenizer = tokenizer
        self._special = special
        self._has_encoder = has_encoder
        self.end: int = tokenizer.eos_token_id
        self.input_affixes = special.affixes(of_target=False)

    def write(self, conversations: Sequence[Conversation]) -> list[str]:
        texts = []
        for conversation in conversations:
            text = ""
            for role, content in conversation:
                text += content + ("\n" if role == USER else "\n\n")
            texts.append(text.removesuffix("\n") if self._has_encoder else text)
        return texts

    def closing_tokens(self, ending: str) -> int:
        (ids,) = self._special.encode_fenced([ending])
        # A decoder-only model has no suffix, but it has the line break.
        return len(ids) + max(1, len(self.input_affixes.suffix))

    def encode_answers(self, texts: Sequence[str]) -> list[list[int]]:
        return self._special.encode_plain(texts)

    def jinja(self) -> str:
        prefix, suffix = map(self._tokenizer.decode, self.input_affixes)
        # Llama's tokeniser puts a space before a text, but not after a special token in one.
        spelt = self._tokenizer(f"{prefix}a{suffix}", add_special_tokens=False).input_ids
        if spelt != self._tokenizer("a").input_ids:
            prefix += " "
        return (
            f"{{{{ {_literal(prefix)} }}}}"
            "{% for message in messages %}"
            r"{{ message.content + ('\n' if message.role == 'user' else '\n\n') }}"
            "{% endfor %}"
            f"{{{{ {_literal(suffix)} }}}}"
        )


class TemplateFormat:
    """The tokeniser's own chat template. Raises Unfit if no answer can be trained under it."""

    def __init__(self, tokenizer: Any, special: SpecialTokens, *, has_encoder: bool) -> None:
        self._tokenizer = tokenizer
        self._special = special
        self._template = _repeatable(tokenizer.get_chat_template())
        self._checked_roles: set[tuple[str, ...]] = set()
        self.input_affixes = Affixes([], [])
        self.end: int = tokenizer.eos_token_id

        question = Message(USER, _QUESTION)
        (prompt,) = self.write([[question]])
        self._closing = prompt.rpartition(_QUESTION)[2]
        self._before_answer = ""
        self._after_answer = ""
        if not has_encoder:
            (whole,) = self._render([[question, Message(ASSISTANT, _ANSWER)]], is_prompt=False)
            self._find_answer(prompt, whole)

    def write(self, conversations: Sequence[Conversation]) -> list[str]:
        for conversation in conversations:
            self._require_roles(tuple(message.role for message in conversation))
        return self._render(conversations, is_prompt=True)

    def closing_tokens(self, ending: str) -> int:
        bare, closed = self._special.encode_fenced(["a", f"a{ending}{self._closing}"])
        return max(1, len(closed) - len(bare))

    def encode_answers(self, texts: Sequence[str]) -> list[list[int]]:
        # A text's first subword depends on what comes before it.
        context = f"a{self._closing}"
        answers = [self._before_answer + text + self._after_answer for text in texts]
        start, *in_context = self._special.encode_fenced(
            [context, *(context + answer for answer in answers)]
        )
        encoded = []
        for answer, ids in zip(answers, in_context, strict=True):
            if ids[: len(start)] == start:
                encoded.append(ids[len(start) :])
            else:  # The answer merged with the prompt's last token, which the model cannot redo.
                encoded += self._special.encode_plain([answer])
        return encoded

    def jinja(self) -> str:
        return self._template

    def _find_answer(self, prompt: str, whole: str) -> None:
        """Notes the spaces around an answer, and the token that ends its turn, if one does."""
        before, answer, after = whole.rpartition(_ANSWER)
        if not answer or not before.startswith(prompt) or before.removeprefix(prompt).strip():
            raise Unfit(
                "under its chat template an answer does not follow straight on the prompt, so "
                f"training and generating would differ. It may have to reason first. {TURN_OFF}"
            )
        self._before_answer = before.removeprefix(prompt)
        after = after.replace(FENCE, "")
        marks = self._tokenizer.get_added_vocab()
        ends = [mark for mark in marks if mark.strip() and after.lstrip().startswith(mark)]
        if ends:
            end = max(ends, key=len)
            self.end = marks[end]
            self._after_answer = after.partition(end)[0]

    def _require_roles(self, roles: tuple[str, ...]) -> None:
        """Refuses a template that leaves out a message of such a conversation, as some do."""
        if roles in self._checked_roles:
            return
        messages = [Message(role, f"Message{at}.") for at, role in enumerate(roles)]
        (text,) = self._render([messages], is_prompt=True)
        for role, content in messages:
            if content not in text:
                raise Unfit(f"its chat template leaves out the {role} message. {_remedy(roles)}")
        self._checked_roles.add(roles)

    def _render(self, conversations: Sequence[Conversation], *, is_prompt: bool) -> list[str]:
        if not conversations:
            return []
        hide = self._special.hide_unfenced
        batch = []
        for conversation in conversations:
            batch.append([{"role": role, "content": hide(text)} for role, text in conversation])
        try:
            texts = self._tokenizer.apply_chat_template(
                batch, chat_template=self._template, add_generation_prompt=is_prompt, tokenize=False
            )
        except TemplateError as error:
            roles = [message.role for message in conversations[0]]
            raise Unfit(
                f"its chat template fails on messages of the {', '.join(roles)} "
                f"({first_line(error)}). {_remedy(roles)}"
            ) from error
        return [self._special.fence(text) for text in texts]


def with_opening(template: str, opening: Conversation) -> str:
    """The chat template, made to put these messages before a user's lone one and any answer.

    A system message among them also opens any longer conversation that has none.
    """
    system = [message for message in opening if message.role == SYSTEM]
    turns = [message for message in opening if message.role != SYSTEM]
    if system:
        condition = "messages[0].role != 'system'"
        template = _prepending(system, condition) + template
    if turns:
        template = (
            _prepending(turns, "messages | length <= 2 and messages[0].role == 'user'") + template
        )
    return template


def _prepending(opening: Conversation, condition: str) -> str:
    listed = [{"role": role, "content": text.replace(FENCE, "")} for role, text in opening]
    return f"{{%- set messages = {_literal(listed)} + messages if {condition} else messages -%}}"


def _repeatable(template: str) -> str:
    """The template with a fixed date, and with thinking off unless a caller asks for it."""
    template = _TODAY.sub(lambda call: _literal(FIXED_DATE.strftime(call["format"])), template)
    if "enable_thinking" in template:
        return WITHOUT_THINKING + template
    return template


def _literal(value: object) -> str:
    """Texts, lists and dictionaries as Jinja reads them."""
    return json.dumps(value, ensure_ascii=False)


def _remedy(roles: Sequence[str]) -> str:
    if SYSTEM in roles:
        return 'Put the system message into the prompt, or set model.chat = "off".'
    return TURN_OFF
