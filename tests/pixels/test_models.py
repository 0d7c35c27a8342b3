"""Each family of models, tiny and untrained, against what its own processor and network give."""

import io

import numpy as np
import pytest
from PIL import Image

from aggregation.pixels import embed, encoder
from tests.pixels import tiny

SIDE = 32
SQUARE = {"size": {"height": SIDE, "width": SIDE}}
CROPPED = {"size": {"shortest_edge": SIDE}, "crop_size": {"height": SIDE, "width": SIDE}}
LAYER = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
VIT = LAYER | {"image_size": SIDE, "patch_size": 8, "initializer_range": 0.5}
TEXT = LAYER | {"vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2}


def pooled(network, inputs):
    return getattr(network, "vision_model", network)(**inputs).pooler_output


def unmasked_class_token(network, inputs):
    network.config.mask_ratio = 0.0
    return network(**inputs).last_hidden_state[:, 0]


#: The network's settings, its processor and that one's settings, and a picture's features.
FAMILIES = {
    "MobileViT": (
        {"image_size": SIDE, "hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7, "initializer_range": 0.4},
        ("MobileViT", CROPPED),
        pooled,
    ),
    "EfficientNet": (
        {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128, "initializer_range": 0.4},
        ("EfficientNet", SQUARE | {"rescale_offset": True, "rescale_factor": 1 / 127.5}),
        pooled,
    ),
    "CLIP": ({"vision_config": VIT, "text_config": TEXT}, ("CLIP", CROPPED), pooled),
    "Siglip": ({"vision_config": VIT, "text_config": TEXT}, ("Siglip", SQUARE), pooled),
    "Siglip2": (
        {"vision_config": LAYER | {"patch_size": 8, "num_patches": 16}, "text_config": TEXT},
        ("Siglip2", {"patch_size": 8, "max_num_patches": 16}),
        pooled,
    ),
    "ViTMAE": (VIT, ("ViT", SQUARE), unmasked_class_token),
    "IJepa": (VIT, ("ViT", SQUARE), lambda network, inputs: network(**inputs).last_hidden_state.mean(1)),
    "PoolFormer": (
        {"hidden_sizes": [8] * 4, "depths": [1] * 4, "initializer_range": 0.4},
        ("PoolFormer", CROPPED | {"crop_pct": 1.0}),
        lambda network, inputs: network(**inputs).last_hidden_state.mean((2, 3)),
    ),
}


@pytest.fixture
def transformers(monkeypatch):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    monkeypatch.setattr(encoder, "_fastest_precision", lambda device: torch.float32)
    return pytest.importorskip("transformers")


def check(folder, network, prepare, summary):
    files = [folder / f"{seed}.png" for seed in range(2)]
    for seed, file in enumerate(files):
        file.write_bytes(tiny.picture(seed, (200, 60 + 100 * seed, 40), (SIDE, SIDE)))
    inputs = prepare([Image.open(io.BytesIO(file.read_bytes())) for file in files])
    expected = summary(network.eval(), inputs).flatten(1).detach().numpy()
    apart = np.abs(expected[0] - expected[1]).max()
    assert np.abs(np.array(list(embed(files, folder).values())) - expected).max() < apart / 100


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_gets_the_pixels_of_its_own_processor(transformers, tmp_path, family):
    settings, (kind, steps), summary = FAMILIES[family]
    network = getattr(transformers, f"{family}Model")(getattr(transformers, f"{family}Config")(**settings))
    processor = getattr(transformers, f"{kind}ImageProcessor")(**steps)
    network.save_pretrained(tmp_path)
    if family == "CLIP":
        transformers.CLIPProcessor(processor, transformers.CLIPTokenizer()).save_pretrained(tmp_path)
        assert not (tmp_path / "preprocessor_config.json").exists()
    else:
        processor.save_pretrained(tmp_path)
    check(tmp_path, network, lambda pictures: processor(pictures, return_tensors="pt"), summary)


def test_a_timm_model_gets_the_whole_picture_in_its_own_colours(transformers, tmp_path):
    timm, torch = pytest.importorskip("timm"), pytest.importorskip("torch")
    settings = {
        "input_size": (3, SIDE, SIDE),
        "mean": (0.2, 0.4, 0.6),
        "std": (0.1, 0.2, 0.3),
        "crop_pct": 0.8,
    }
    network = timm.create_model("test_resnet", pretrained_cfg_overlay=settings)
    timm.models.save_for_hf(network, tmp_path, safe_serialization=True)
    transform = timm.data.create_transform(**settings | {"crop_pct": 1})
    check(
        tmp_path,
        network,
        lambda pictures: torch.stack(list(map(transform, pictures))),
        lambda network, values: network.forward_head(network.forward_features(values), pre_logits=True),
    )
