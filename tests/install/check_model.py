"""The default model on a few pictures. It downloads the model, so only CI names this file."""

import io

import numpy as np
import torch
from PIL import Image, ImageDraw
from transformers import AutoModel

from aggregation import embed
from aggregation.pixels.weights import DEFAULT_MODEL, model_parts
from tests.readers.commands import crowdweb


def shape(number):
    """A disc for an even number and a triangle for an odd one, large enough to be decoded at reduced size."""
    random = np.random.default_rng(number)
    picture = Image.new("RGB", (1600, 1200), "white")
    circle = (*random.integers(500, 700, 2).tolist(), int(random.integers(300, 450)))
    ImageDraw.Draw(picture).regular_polygon(
        circle, 3 if number % 2 else 99, fill=tuple(random.integers(160, size=3))
    )
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def test_features_are_those_of_a_plain_call_at_full_size(tmp_path):
    (tmp_path / "1.jpg").write_bytes(shape(1))
    square = Image.open(tmp_path / "1.jpg").resize((224, 224), Image.Resampling.BICUBIC)
    ours, values = embed(tmp_path)["1.jpg"], np.asarray(square) / 255
    siglip, dinov2 = (AutoModel.from_pretrained(model) for model in model_parts(DEFAULT_MODEL))
    for network, colours, own in (
        (siglip.vision_model, 2 * values - 1, ours[:768]),
        (dinov2, (values - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], ours[768:]),
    ):
        expected = network(torch.tensor(colours).permute(2, 0, 1)[None].float()).pooler_output[0]
        assert torch.cosine_similarity(torch.tensor(own), expected, 0) > 0.98


def test_photos_label_the_images_that_have_no_vote(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("CROWDWEB_MODEL", raising=False)
    (tmp_path / "photos").mkdir()
    truth = ["disc", "triangle"] * 12
    for number in range(len(truth)):
        (tmp_path / f"photos/{number}.jpg").write_bytes(shape(number))
    votes = [f"{number},{worker},{label}\n" for number, label in enumerate(truth[:20]) for worker in "abc"]
    (tmp_path / "votes.csv").write_text("image,worker,label\n" + "".join(votes))
    rows = crowdweb("aggregate", tmp_path / "votes.csv", "--photos", tmp_path / "photos").rows
    unvoted = {row["image"]: row["label"] for row in rows if row["votes"] == "0"}
    assert unvoted == {f"{number}.jpg": truth[number] for number in range(20, 24)}
    rows = crowdweb("aggregate", "--choices", "disc,triangle", "--photos", tmp_path / "photos").rows
    assert all(row["label"] == truth[int(row["image"][:-4])] for row in rows) and len(rows) == len(truth)
