"""Between text and token ids, by a model's `tokenizer.json` and its chat template."""

from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from .. import support
from ..runtime.generation.folder import read_json
from ..support.files import read_bytes


class Text:
    def __init__(self, folder: Path) -> None:
        self._folder, content = folder, read_bytes(path := folder / "tokenizer.json")
        try:
            self._tokenizer = Tokenizer.from_buffer(content)
        except ValueError as error:
            raise support.MsOptError(f"{path} is no tokenizer: {error}") from None
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._stream = DecodeStream(skip_special_tokens=True)

    def tokens(self, text: str, add_special_tokens: bool = True) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=add_special_tokens).ids

    def next_piece(self, token: int) -> str:
        """It is empty while a character is incomplete."""
        return self._stream.step(self._tokenizer, token) or ""

    def chat(self, message: str) -> list[int]:
        """The tokens of a conversation in which the model is to answer this."""
        config, file = (
            read_json(self._folder / "tokenizer_config.json"),
            self._folder / "chat_template.jinja",
        )
        template = (
            read_bytes(file).decode(errors="replace")
            if file.exists()
            else config.get("chat_template")
        )
        if not isinstance(template, str):
            raise support.MsOptError(f"{self._folder} has no chat template")
        special: dict[str, Any] = {name: x for name, x in config.items() if name.endswith("_token")}
        names = {name: x["content"] if hasattr(x, "keys") else x for name, x in special.items()}
        # The settings and the two functions are those that Hugging Face gives a template.
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        names |= {"raise_exception": _refuse, "strftime_now": datetime.now().strftime}
        messages = [{"role": "user", "content": message}]
        try:
            text = jinja.from_string(template).render(
                names, messages=messages, add_generation_prompt=True
            )
        except TemplateError as error:
            raise support.MsOptError(
                f"the chat template of {self._folder} fails: {error}"
            ) from None
        return self.tokens(text, add_special_tokens=False)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
