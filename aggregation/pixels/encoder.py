"""Running a Transformers model over pictures. Torch is imported only when one is loaded."""

import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from aggregation.errors import InputError
from aggregation.pixels import decoder, weights

Vector: TypeAlias = NDArray[np.float32]
#: Gives a picture's bytes, or raises `InputError`.
Read: TypeAlias = Callable[[], bytes]
#: What a model takes for one picture, by argument.
Tensors: TypeAlias = Mapping[str, Any]

LOCAL = {"trust_remote_code": False, "local_files_only": True}
#: On a processor, larger batches only fall out of its cache.
_CPU_BATCH, _CUDA_BATCH = 4, 64


def load_encoder(model: str) -> "Encoder":
    """A process keeps the last model that it used."""
    return _load(model, weights.model_identity(model))


@lru_cache(maxsize=1)
def _load(model: str, identity: str) -> "Encoder":
    folders = list(map(weights.locate, weights.model_parts(model)))
    with refusing(f"The model {model} cannot be used on pictures"):
        # Projects hold exact features of the first default, and their new pictures must match.
        return Encoder(folders, in_integers=model != weights.FIRST_MODEL)


@contextmanager
def refusing(problem: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Transformers and Torch raise many kinds, each with a useful first line.
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{problem}: {reason}") from None


class Encoder:
    """One model, or several side by side, which share the decoding."""

    def __init__(self, folders: list[Path], in_integers: bool) -> None:
        import torch

        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.precision = _fastest_precision(self.device)
        self.batch_size = _CUDA_BATCH if self.device == "cuda" else _CPU_BATCH
        in_integers = in_integers and self.device == "cpu" and self.precision == torch.float32
        self._networks = [_Network(folder, self.device, in_integers) for folder in folders]
        self.size = max(network.size for network in self._networks)
        self.width = self._infer([self._tensors(Image.new("RGB", self.size))]).shape[1]

    def encode(self, pictures: Iterable[Read], max_pixels: int) -> Iterator[Vector | InputError]:
        """Each picture's features or else its fault, in order. Threads decode ahead while the model works."""

        def pixels(read: Read) -> list[Tensors] | InputError:
            try:
                with decoder.open_picture(read(), max_pixels) as picture:
                    squeezed = picture.upright(self.size)
            except InputError as error:
                return error
            return self._tensors(squeezed)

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

    def _tensors(self, picture: Image.Image) -> list[Tensors]:
        return [one.processor(picture.resize(one.size, Image.Resampling.BICUBIC)) for one in self._networks]

    def _infer(self, pictures: list[list[Tensors]]) -> Vector:
        import torch

        lower = self.precision != torch.float32
        with torch.inference_mode(), torch.autocast(self.device, self.precision if lower else None, lower):
            parts = [network.run([one[n] for one in pictures]) for n, network in enumerate(self._networks)]
            features = torch.cat(parts, dim=1).cpu().numpy()
        if not np.isfinite(features).all():
            raise InputError("The model gives features that are not numbers. Its weights may be damaged.")
        return features


class _Network:
    """The part of a model that sees pictures. With `in_integers` it runs in int8, where that gains."""

    def __init__(self, folder: Path, device: str, in_integers: bool) -> None:
        from aggregation.pixels import int8

        with quiet():
            whole, self._pools = read_model(folder)
            self.processor, self.size = _read_processor(folder)
        self._model, self._device = getattr(whole, "vision_model", whole).to(device), device
        self._has_class_token = any("cls_token" in name for name, _ in self._model.named_parameters())
        self._in_integers = in_integers and int8.convert(self._model)

    def run(self, pictures: list[Tensors]) -> Any:
        import torch

        found = []
        for batch in [[one] for one in pictures] if self._in_integers else [pictures]:
            inputs = {name: torch.cat([one[name] for one in batch]).to(self._device) for name in batch[0]}
            found.append(self._summary(self._model(**inputs)).flatten(1).float())
        return torch.cat(found)

    def _summary(self, output: Any) -> Any:
        """The model's own summary of each picture, or else its class token, or else the mean over the picture."""
        if self._pools and (pooled := output.get("pooler_output")) is not None:
            return pooled
        states = output.last_hidden_state
        if states.ndim == 4:
            return states.mean(dim=(2, 3))
        return states[:, 0] if self._has_class_token else states.mean(dim=1)


@contextmanager
def quiet() -> Iterator[None]:
    """Transformers' bars and its report on unused weights would come between a command's own lines."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def read_model(folder: Path) -> tuple[Any, bool]:
    """The network, and whether its pooler, if it has one, is trained."""
    from transformers import AutoConfig, AutoModel

    config = AutoConfig.from_pretrained(folder, **LOCAL)
    if hasattr(config, "mask_ratio"):  # A masked autoencoder would hide most of each picture, at random.
        config.mask_ratio = 0.0
    # timm saves what Transformers gives it a second time.
    if arguments := getattr(config, "model_args", None):
        arguments.pop("num_classes", None)
    model, report = AutoModel.from_pretrained(
        folder, config=config, dtype="float32", use_safetensors=True, output_loading_info=True, **LOCAL
    )
    untrained = [key for key in report["missing_keys"] if not key.endswith(("mask_token", "_tracked"))]
    if lost := sorted(key for key in untrained if "pooler" not in key):
        raise ValueError(f"its weights lack {lost[0]}")
    return model.eval(), not untrained


def _read_processor(folder: Path) -> tuple[Callable[[Image.Image], Tensors], tuple[int, int]]:
    """The model's own processor, but for its crop, and the width and height that it must be given."""
    from transformers import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(folder, use_fast=False, **LOCAL)
    if hasattr(processor, "data_config"):
        from timm.data import create_transform

        processor.val_transforms = create_transform(**processor.data_config | {"crop_pct": 1.0})
        _, height, width = processor.data_config["input_size"]
    elif hasattr(processor, "max_num_patches"):  # SigLIP 2 takes any shape.
        height = width = processor.patch_size * math.isqrt(processor.max_num_patches)
    else:
        crops = [processor.crop_size] if getattr(processor, "do_center_crop", False) else []
        width, height = min(
            (size.get("width") or size["shortest_edge"], size.get("height") or size["shortest_edge"])
            for size in map(dict, [processor.size, *crops])
        )
        processor.do_resize = processor.do_center_crop = False
    return partial(processor, return_tensors="pt"), (width, height)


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
