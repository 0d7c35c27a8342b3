"""Finding a model's files: in a folder, in Hugging Face's cache, or on its hub."""

import hashlib
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from aggregation.errors import InputError

DEFAULT_MODEL = "facebook/dinov2-small"
INSTALL = "Embedding pictures needs PyTorch and Transformers. In the checkout, run: pip install '.[pixels]'"

_PROCESSORS = ("preprocessor_config.json", "processor_config.json")
_SETTINGS = ("config.json", *_PROCESSORS)
#: Raised when models get other pixels than before, so that old features are not mixed with new ones.
_PIXELS_VERSION = 2
#: Other formats of weights are pickles, which can run code.
_WEIGHTS = ("model.safetensors", "model-*.safetensors", "model.safetensors.index.json")


def is_installed() -> bool:
    return all(map(find_spec, ("torch", "transformers")))


def identity(model: str) -> str:
    """What a model's features are kept under. A folder's content may change, so its name alone won't do."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        return model if model == DEFAULT_MODEL else f"{model}@{_PIXELS_VERSION}"
    files = sorted(file for pattern in (*_SETTINGS, *_WEIGHTS) for file in folder.glob(pattern))
    content = str(_PIXELS_VERSION) + "".join(_sha256(file, file.stat().st_mtime_ns) for file in files)
    return f"{folder.resolve().name}@{hashlib.sha256(content.encode()).hexdigest()[:12]}"


@cache
def _sha256(file: Path, modified: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def locate(model: str) -> Path:
    """The folder with the model's settings and weights. The network is used only if they are not here yet."""
    if not is_installed():
        raise InputError(INSTALL)
    folder = Path(model).expanduser()
    if not folder.is_dir():
        if model.startswith((".", "~")) or folder.is_absolute():
            raise InputError(f"The model's folder {model} does not exist.")
        folder = _download(model)
    if missing := _missing(folder):
        raise InputError(f"The model {model} has no {missing}. It must be a Transformers model of pictures.")
    return folder


def _missing(folder: Path) -> str:
    if not any(folder.glob("model*.safetensors")):
        return "model.safetensors, and weights in other formats are never loaded"
    if not (config := folder / "config.json").is_file():
        return config.name
    # timm keeps its processor's settings with the model's.
    has_processor = (
        any((folder / name).is_file() for name in _PROCESSORS) or b"pretrained_cfg" in config.read_bytes()
    )
    return "" if has_processor else _PROCESSORS[0]


def _download(model: str) -> Path:
    from huggingface_hub import snapshot_download

    wanted = [*_SETTINGS, *_WEIGHTS]
    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(model, allow_patterns=wanted, local_files_only=True))
        if not _missing(folder):
            return folder
    try:
        return Path(snapshot_download(model, allow_patterns=wanted))
    except Exception as error:  # Each HTTP library that the hub's client has used raises its own.
        raise InputError(
            f"The model {model} is not on this machine and could not be downloaded ({type(error).__name__}). "
            f"Check its name and the network. Or run `hf download {model} --local-dir FOLDER` on another "
            "machine, copy the folder here, and name it as the model (CROWDWEB_MODEL)."
        ) from None
