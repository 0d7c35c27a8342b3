"""Running the text half of a model of pictures and text. Torch is imported only when one is loaded."""

import hashlib
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from threading import Lock

import numpy as np

from aggregation.errors import InputError
from aggregation.pixels import encoder, weights
from aggregation.pixels.cache import Cache
from aggregation.pixels.encoder import Vector

_BATCH = 8
#: The most phrases whose vectors a process remembers.
_REMEMBERED = 20_000

_remembered: dict[tuple[str, str], Vector] = {}
_lock = Lock()


def reads_text(model: str) -> bool:
    """Whether the model has a text half. Of several models joined by "+", only the first counts."""
    return "text_config" in weights.configuration(weights.model_parts(model)[0])


def compares_directly(model: str) -> bool:
    """Whether pictures' features are comparable with text as they are: SigLIP's, but not CLIP's."""
    return "projection_dim" not in weights.configuration(weights.model_parts(model)[0])


def vectors(model: str, phrases: Sequence[str], cache: Path | None = None) -> Vector:
    """A row for each phrase, whose length is the model's own scale: times a picture's unit vector, it is a logit.

    The model is loaded only for phrases that neither this process nor the file `cache` has seen.
    """
    model = weights.model_parts(model)[0]
    identity = weights.model_identity(model)
    with _lock, closing(Cache(cache, identity)) as kept:
        if len(_remembered) > _REMEMBERED:
            _remembered.clear()
        new = {}
        for phrase in phrases:
            if (identity, phrase) not in _remembered:
                digest = "text:" + hashlib.sha256(phrase.encode(errors="replace")).hexdigest()
                if (vector := kept.get(digest)) is None:
                    new[phrase] = digest
                else:
                    _remembered[identity, phrase] = vector
        for phrase, vector in zip(new, load(model).encode(list(new)) if new else (), strict=True):
            _remembered[identity, phrase] = vector
            kept.put(new[phrase], vector)
        return np.array([_remembered[identity, phrase] for phrase in phrases])


def load(model: str) -> "TextEncoder":
    """A process keeps the last text model that it used."""
    model = weights.model_parts(model)[0]
    return _load(model, weights.model_identity(model))


@lru_cache(maxsize=1)
def _load(model: str, identity: str) -> "TextEncoder":
    folder = weights.locate(model, text=True)
    with encoder.refusing(f"The model {model} cannot be used on text"):
        return TextEncoder(folder)


class TextEncoder:
    def __init__(self, folder: Path) -> None:
        from transformers import AutoTokenizer

        with encoder.quiet():
            self._model, _ = encoder.read_model(folder)
            self._tokenizer = AutoTokenizer.from_pretrained(folder, **encoder.LOCAL)
        del self._model.vision_model
        #: Pictures' columns × the text's, for models such as CLIP, whose pictures' features are not yet comparable.
        self.projection: Vector | None = None
        if layer := getattr(self._model, "visual_projection", None):
            self.projection = layer.weight.detach().numpy().T

    def encode(self, phrases: list[str]) -> Vector:
        import torch

        # SigLIP was trained on lower case, and reads the last position, so the padding matters.
        length = self._model.config.text_config.max_position_embeddings
        rows = []
        with torch.inference_mode():
            for start in range(0, len(phrases), _BATCH):
                batch = [phrase.lower() for phrase in phrases[start : start + _BATCH]]
                tokens = self._tokenizer(
                    batch, padding="max_length", max_length=length, truncation=True, return_tensors="pt"
                )
                output = self._model.get_text_features(**tokens)
                rows.append(getattr(output, "pooler_output", output))
            scaled = torch.nn.functional.normalize(torch.cat(rows), dim=1) * self._model.logit_scale.exp()
        if not scaled.isfinite().all():
            raise InputError("The model gives vectors that are not numbers. Its weights may be damaged.")
        return scaled.numpy()
