"""Running a Transformers model over pictures. Torch is imported only when one is loaded."""

import json
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aggregation.errors import InputError
from aggregation.pixels import decoding, weights

Vector: TypeAlias = NDArray[np.float32]
#: Gives a picture's bytes, or raises `InputError`.
Read: TypeAlias = Callable[[], bytes]

#: On a processor, larger batches only fall out of its cache.
_CPU_BATCH, _CUDA_BATCH = 4, 64


def load(model: str) -> "Encoder":
    """A process keeps the last model that it used."""
    return _load(model, weights.identity(model))


@lru_cache(maxsize=1)
def _load(model: str, identity: str) -> "Encoder":
    folder = weights.locate(model)
    try:
        return Encoder(folder)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Transformers and Torch raise many kinds, each with a useful first line.
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"The model {model} cannot be used on pictures: {reason}") from None


class Encoder:
    def __init__(self, folder: Path) -> None:
        import torch

        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.precision = _fastest_precision(self.device)
        self.batch_size = _CUDA_BATCH if self.device == "cuda" else _CPU_BATCH
        self._model, self._pools = _read_model(folder)
        self._model.to(self.device)

        settings = json.loads((folder / "preprocessor_config.json").read_bytes())
        self.side = _side(settings)
        plain = not settings.get("do_normalize", True)
        mean, spread = (0, 1) if plain else (settings.get("image_mean", 0.5), settings.get("image_std", 0.5))
        self._mean = 255 * torch.tensor(mean, device=self.device).reshape(-1, 1, 1)
        self._spread = 255 * torch.tensor(spread, device=self.device).reshape(-1, 1, 1)
        self.width = self._infer([np.zeros((self.side, self.side, 3), dtype=np.uint8)]).shape[1]

    def encode(self, pictures: Iterable[Read], max_pixels: int) -> Iterator[Vector | InputError]:
        """Each picture's features or else its fault, in order. Threads decode ahead while the model works."""

        def pixels(read: Read) -> NDArray[np.uint8] | InputError:
            try:
                return np.asarray(decoding.square(read(), self.side, max_pixels))
            except InputError as error:
                return error

        cores = os.cpu_count() or 1
        pool = ThreadPoolExecutor(min(cores, 16) if self.device == "cuda" else min(-(-cores // 4), 4))
        started = (pool.submit(pixels, read) for read in pictures)
        try:
            ahead: deque[Future[Any]] = deque(islice(started, 2 * self.batch_size))
            while ahead:
                batch = [ahead.popleft().result() for _ in range(min(self.batch_size, len(ahead)))]
                ahead.extend(islice(started, self.batch_size))
                good = [item for item in batch if not isinstance(item, InputError)]
                vectors = iter(self._infer(good) if good else ())
                yield from (item if isinstance(item, InputError) else next(vectors) for item in batch)
        finally:
            pool.shutdown(cancel_futures=True)

    def _infer(self, pictures: list[NDArray[np.uint8]]) -> Vector:
        import torch

        lower = self.precision != torch.float32
        with torch.inference_mode(), torch.autocast(self.device, self.precision if lower else None, lower):
            values = torch.from_numpy(np.stack(pictures)).to(self.device).permute(0, 3, 1, 2)
            output = self._model(pixel_values=(values - self._mean) / self._spread)
            vectors = output.pooler_output if self._pools else output.last_hidden_state[:, 0]
        features = vectors.flatten(1).float().cpu().numpy().copy()
        if not np.isfinite(features).all():
            raise InputError("The model gives features that are not numbers. Its weights may be damaged.")
        return features


def _read_model(folder: Path) -> tuple[Any, bool]:
    """The part that sees pictures, and whether it has a trained summary of one besides its class token."""
    from transformers import AutoModel
    from transformers.utils import logging

    # Its bars and its report on unused weights would come between a command's own lines.
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        model, report = AutoModel.from_pretrained(
            folder,
            dtype="float32",
            use_safetensors=True,
            trust_remote_code=False,
            local_files_only=True,
            output_loading_info=True,
        )
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
    untrained = [key for key in report["missing_keys"] if not key.endswith(("mask_token", "_tracked"))]
    if lost := sorted(key for key in untrained if "pooler" not in key):
        raise ValueError(f"its weights lack {lost[0]}")
    return getattr(model, "vision_model", model).eval(), not untrained


def _side(settings: dict[str, Any]) -> int:
    """The side of the square that the model was trained on."""
    size = (settings.get("do_center_crop") and settings.get("crop_size")) or settings.get("size", 224)
    return size if isinstance(size, int) else size.get("height") or size["shortest_edge"]


def _fastest_precision(device: str) -> Any:
    """Processors without bfloat16 emulate it slowly, and no flag tells that on all of them. So it is timed."""
    import torch

    if device == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32

    def seconds(dtype: Any) -> float:
        matrix = torch.ones(384, 384, dtype=dtype)
        start = time.perf_counter()
        torch.nn.functional.linear(matrix, matrix)
        return time.perf_counter() - start

    full, half = np.min([[seconds(torch.float32), seconds(torch.bfloat16)] for _ in range(8)], axis=0)
    return torch.bfloat16 if full > 1.5 * half else torch.float32
