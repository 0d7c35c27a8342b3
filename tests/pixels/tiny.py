"""A model that needs no download, and pictures that it can tell apart."""

import io
import json
import zipfile

import numpy as np
import pytest
from PIL import Image

SIDE, WIDTH = 16, 24


def save_model(folder, seed=0):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(seed)
    config = transformers.Dinov2Config(
        hidden_size=WIDTH, num_hidden_layers=1, num_attention_heads=2, image_size=SIDE, patch_size=4
    )
    config.initializer_range = 0.2
    transformers.Dinov2Model(config).save_pretrained(folder)
    settings = {
        "size": {"height": SIDE, "width": SIDE},
        "image_mean": [0.4, 0.5, 0.6],
        "image_std": [0.2] * 3,
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return folder


def picture(seed, colour=(128, 128, 128), size=(40, 30), kind="PNG"):
    """Smooth blotches around a colour."""
    blotches = np.random.default_rng(seed).normal(colour, 25, (6, 6, 3)).clip(0, 255).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(blotches).resize(size, Image.Resampling.BICUBIC).save(buffer, kind)
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
