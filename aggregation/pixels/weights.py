"""Finding a model's files: in a folder, in Hugging Face's cache, or on its hub."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from aggregation.errors import InputError

#: SigLIP 2 reads the choices' names. DINOv2 is better at what looks alike, and costs little beside it.
DEFAULT_MODEL = "google/siglip2-base-patch16-224+facebook/dinov2-small"
#: The columns of the first of them.
DEFAULT_SPLIT = 768
#: The first default. Its features are stored under its bare name.
FIRST_MODEL = "facebook/dinov2-small"
INSTALL = "A model of pictures needs PyTorch and Transformers. In the checkout, run: pip install '.[pixels]'"

_PROCESSORS = ("preprocessor_config.json", "processor_config.json")
_SETTINGS = ("config.json", *_PROCESSORS)
#: Raised when models get other pixels than before, so that old features are not mixed with new ones.
_PIXELS_VERSION = 2
#: Other formats of weights are pickles, which can run code.
_WEIGHTS = ("model.safetensors", "model-*.safetensors", "model.safetensors.index.json")
_TOKENIZER = ("tokenizer*.json", "special_tokens_map.json", "vocab.json", "merges.txt", "spiece.model")
_HUB_NAME = re.compile(r"[\w.-]+/[\w.-]+")


def model_parts(model: str) -> list[str]:
    """Models joined by "+" are run side by side, and their features follow each other in one row."""
    return [model] if _is_folder(model) else [part.strip() for part in model.split("+")]


def _is_folder(model: str) -> bool:
    return os.path.isdir(os.path.expanduser(model))  # noqa: PTH111, PTH112 (pathlib raises for some texts)


def configuration(model: str) -> dict[str, Any]:
    """The model's config.json, without its weights. Empty for a name that is neither a folder's nor like the hub's."""
    if _is_folder(model):
        folder = Path(model).expanduser()
    elif model == FIRST_MODEL or not _HUB_NAME.fullmatch(model):
        return {}
    elif not is_installed():
        raise InputError(INSTALL)
    else:
        folder = _download(model, ["config.json"], lambda folder: (folder / "config.json").is_file())
    with suppress(OSError, ValueError):
        return dict(json.loads((folder / "config.json").read_bytes()))
    return {}


def is_installed() -> bool:
    return all(map(find_spec, ("torch", "transformers")))


def model_identity(model: str) -> str:
    """What a model's features are kept under. A folder's content may change, so its name alone won't do."""
    folder = Path(model).expanduser()
    if len(several := model_parts(model)) > 1 and any(map(_is_folder, several)):
        return "+".join(map(model_identity, several)).replace("/", "--")
    if not _is_folder(model):
        return model if model == FIRST_MODEL else f"{model}@{_PIXELS_VERSION}"
    files = sorted(file for pattern in (*_SETTINGS, *_WEIGHTS) for file in folder.glob(pattern))
    content = str(_PIXELS_VERSION) + "".join(_sha256(file, file.stat().st_mtime_ns) for file in files)
    return f"{folder.resolve().name}@{hashlib.sha256(content.encode()).hexdigest()[:12]}"


@cache
def _sha256(file: Path, modified: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def locate(model: str, text: bool = False) -> Path:
    """The folder with the model's settings and weights, and with `text` its tokenizer.

    The network is used only if they are not here yet.
    """
    if not is_installed():
        raise InputError(INSTALL)
    folder = Path(model).expanduser()
    if not folder.is_dir():
        if model.startswith((".", "~")) or folder.is_absolute():
            raise InputError(f"The model's folder {model} does not exist.")
        wanted = [*_SETTINGS, *_WEIGHTS, *_TOKENIZER]
        folder = _download(model, wanted, lambda folder: not _missing(folder, text))
    if missing := _missing(folder, text):
        raise InputError(f"The model {model} has no {missing}. It must be a Transformers model of pictures.")
    return folder


def _missing(folder: Path, text: bool) -> str:
    if not any(folder.glob("model*.safetensors")):
        return "model.safetensors, and weights in other formats are never loaded"
    if not (config := folder / "config.json").is_file():
        return config.name
    if text:
        return "" if any(folder.glob("tokenizer*.json")) else "tokenizer.json"
    # timm keeps its processor's settings with the model's.
    has_processor = (
        any((folder / name).is_file() for name in _PROCESSORS) or b"pretrained_cfg" in config.read_bytes()
    )
    return "" if has_processor else _PROCESSORS[0]


def _download(model: str, wanted: list[str], is_whole: Callable[[Path], bool]) -> Path:
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(model, allow_patterns=wanted, local_files_only=True))
        if is_whole(folder):
            return folder
    try:
        return Path(snapshot_download(model, allow_patterns=wanted))
    except Exception as error:  # Each HTTP library that the hub's client has used raises its own.
        raise InputError(
            f"The model {model} is not on this machine and could not be downloaded ({type(error).__name__}). "
            f"Check its name and the network. Or run `hf download {model} --local-dir FOLDER` on another "
            "machine, copy the folder here, and name it as the model (CROWDWEB_MODEL)."
        ) from None
