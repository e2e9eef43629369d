"""Questions for the user's Python. Each takes torch first, as the probes of `verify` do."""

import dataclasses
import importlib
import importlib.metadata
import importlib.util
import sysconfig
import typing
from enum import Enum
from pathlib import Path
from typing import Any


def environment(torch: Any) -> dict[str, Any]:
    is_installed = importlib.util.find_spec("llamafactory") is not None
    return {
        "distributed": importlib.import_module("torch.distributed").is_available(),
        "scripts": sysconfig.get_path("scripts"),
        "release": importlib.metadata.version("llamafactory") if is_installed else None,
    }


def imports(torch: Any) -> None:
    importlib.import_module("llamafactory.train.tuner")


def _choices(kind: Any) -> list[str]:
    if typing.get_origin(kind) is typing.Literal:
        return list(typing.get_args(kind))
    return [member.value for member in kind] if isinstance(kind, type) and issubclass(kind, Enum) else []


def read_config(torch: Any, path: str) -> dict[str, Any]:
    """The file as LLaMA-Factory reads it, and each key that it accepts, with the choices of those that have any."""
    omegaconf = importlib.import_module("omegaconf").OmegaConf
    try:
        settings = omegaconf.to_container(omegaconf.create(Path(path).read_text(encoding="utf-8")))
    except Exception as error:  # YAML's and OmegaConf's errors share no base
        return {"unreadable": " ".join(str(error).replace('"<unicode string>", ', "").split()) or "no keys"}
    if not isinstance(settings, dict):
        return {"unreadable": "it is a list"}
    classes = importlib.import_module("llamafactory.hparams.parser")._TRAIN_ARGS
    keys = {
        field.name: _choices(field.type)
        for group in classes
        for field in dataclasses.fields(group)
        if field.init
    }
    return {"settings": settings, "keys": keys}


def round_trip(torch: Any, model: str, text: str) -> str:
    tokenizer = importlib.import_module("transformers").AutoTokenizer.from_pretrained(model)
    # A healthy tokenizer may put a start token first, which is no part of the text.
    tokens = tokenizer.encode(text, add_special_tokens=False)
    return str(tokenizer.decode(tokens, clean_up_tokenization_spaces=False))


def generate(torch: Any, settings: dict[str, Any], question: str) -> str:
    chat = importlib.import_module("llamafactory.chat").ChatModel(settings)
    (response,) = chat.chat([{"role": "user", "content": question}], do_sample=False, max_new_tokens=12)
    return str(response.response_text)
