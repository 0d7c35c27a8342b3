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


COLOURS = {"red": (200, 50, 50), "green": (50, 200, 50), "blue": (50, 50, 200)}


def save_text_model(folder):
    """A SigLIP whose last layer for text is solved, so that it knows the `COLOURS` of `picture`."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    from tokenizers import Tokenizer, models, pre_tokenizers

    torch.manual_seed(0)
    words = ["<pad>", "<unknown>", "a", "photo", "of", ".", "something", *COLOURS]
    vocabulary = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "<unknown>"))
    vocabulary.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=vocabulary, pad_token="<pad>", model_input_names=["input_ids"]
    )
    layer = {
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    text = {"vocab_size": len(words), "max_position_embeddings": 8, "bos_token_id": 0, "eos_token_id": 0}
    network = transformers.SiglipModel(
        transformers.SiglipConfig(
            vision_config=layer | {"image_size": SIDE, "patch_size": 4}, text_config=layer | text
        )
    ).eval()
    processor = transformers.SiglipImageProcessor(size={"height": SIDE, "width": SIDE})
    pictures = [Image.open(io.BytesIO(picture(0, colour))) for colour in COLOURS.values()]
    phrases = [*COLOURS, "something", *(f"a photo of a {name}." for name in COLOURS), "a photo of something."]
    with torch.no_grad():
        seen = network.vision_model(**processor(pictures, return_tensors="pt")).pooler_output
        seen = torch.nn.functional.normalize(seen, dim=1)
        # Each colour's vector scores 1 on it and 0 on the others, and "something" a half on all.
        wanted = torch.cat([torch.eye(3), torch.full((1, 3), 0.5)]) @ torch.linalg.pinv(seen).T
        spare = torch.linalg.svd(seen).Vh[-1]
        lengths = (wanted**2).sum(dim=1, keepdim=True)
        wanted += (lengths.max() - lengths).sqrt() * spare
        tokens = tokenizer(phrases, padding="max_length", max_length=8, return_tensors="pt")
        states = network.text_model(**tokens).last_hidden_state[:, -1]
        network.text_model.head.weight[:] = (torch.linalg.pinv(states) @ wanted.repeat(2, 1)).T
        network.text_model.head.bias[:] = 0
        network.logit_scale[:] = (6 * lengths.max().sqrt()).log()
    for part in (network, tokenizer, processor):
        part.save_pretrained(folder)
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
