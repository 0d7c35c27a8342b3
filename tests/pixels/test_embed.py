import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from aggregation import InputError
from aggregation.evidence import names, read_features
from aggregation.pixels import embed, encoder, weights
from aggregation.pixels.embeddings import embed_all
from tests.pixels import tiny
from tests.readers.commands import crowdweb

FILES = {f"cats/{n}.png": tiny.picture(n) for n in range(11)}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "photos/cats").mkdir(parents=True)
    for name, content in (FILES | {"notes.txt": b"hello", "cats/._1.png": b"litter"}).items():
        (tmp_path / "photos" / name).write_bytes(content)
    return tmp_path / "photos"


def test_features_are_the_class_token_of_the_whole_picture(folder, model, tmp_path):
    import torch
    from transformers import AutoModel

    network = AutoModel.from_pretrained(model)
    (tmp_path / "photos.zip").write_bytes(tiny.zipped(FILES))
    for features in (embed(folder, model), embed(tmp_path / "photos.zip", model)):
        assert features.keys() == FILES.keys()
        for key, content in FILES.items():
            square = Image.open(io.BytesIO(content)).resize((tiny.SIDE, tiny.SIDE), Image.Resampling.BICUBIC)
            values = torch.tensor((np.asarray(square) / 255 - [0.4, 0.5, 0.6]) / 0.2).permute(2, 0, 1)
            expected = network(values[None].float()).last_hidden_state[0, 0].detach().numpy()
            np.testing.assert_allclose(features[key], expected, atol=0.15)
    assert np.abs(features["cats/0.png"] - features["cats/1.png"]).max() > 0.3


def test_two_models_stand_side_by_side(folder, model, text_model):
    one, other, both = (embed(folder, name) for name in (text_model, model, f"{text_model}+{model}"))
    for key in FILES:
        np.testing.assert_allclose(both[key], np.concatenate([one[key], other[key]]), atol=0.05)
    assert weights.model_identity(both.model) not in (
        weights.model_identity(model),
        weights.model_identity(text_model),
    )
    with_one, with_both = (
        names.name_scores(np.array(list(rows.values())), rows.model, ["red", "blue"]) for rows in (one, both)
    )
    np.testing.assert_allclose(with_both, with_one, atol=0.5)


@pytest.mark.parametrize("family", ["SiglipVision", "Dinov2"])
def test_integers_give_nearly_the_same(family):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    from aggregation.pixels import int8

    if not torch.cpu._is_vnni_supported():
        pytest.skip("needs VNNI instructions")
    torch.manual_seed(0)
    sizes = {"hidden_size": 384, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 3}
    config = getattr(transformers, f"{family}Config")(**sizes, image_size=32)
    whole = getattr(transformers, f"{family}Model")(config).eval()
    network, pixels = getattr(whole, "vision_model", whole), torch.rand(1, 3, 32, 32)
    with torch.inference_mode():
        exact = network(pixels).last_hidden_state
        assert int8.convert(network)
        assert 0 < (network(pixels).last_hidden_state - exact).norm() < exact.norm() / 25


def test_a_list_of_files_keeps_its_paths(folder, model):
    assert list(embed([folder / "cats/2.png"], model)) == [str(folder / "cats/2.png")]


def test_half_precision_gives_nearly_the_same(folder, model, monkeypatch):
    import torch

    results = []
    for precision in (torch.float32, torch.bfloat16):
        monkeypatch.setattr(encoder.load_encoder(model), "precision", precision)
        results.append(np.array(list(embed(folder, model).values())))
    assert 0 < np.abs(results[0] - results[1]).max() < 0.2


@pytest.mark.parametrize("family", ["ViT", "ResNet"])
def test_other_families_give_the_same_features_each_time(folder, model, tmp_path, family):
    """A classifier's checkpoint has no weights for ViT's pooler, which would be random on each load."""
    import transformers

    sizes = {
        "ViT": {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "image_size": tiny.SIDE},
        "ResNet": {"embedding_size": 4, "hidden_sizes": [8], "depths": [1]},
    }
    config = getattr(transformers, f"{family}Config")(**sizes[family])
    getattr(transformers, f"{family}ForImageClassification")(config).save_pretrained(tmp_path / "other")
    shutil.copy(Path(model) / "preprocessor_config.json", tmp_path / "other")
    first = embed(folder, tmp_path / "other")["cats/1.png"]
    encoder._load.cache_clear()
    assert first.shape == (8,)
    np.testing.assert_allclose(embed(folder, tmp_path / "other")["cats/1.png"], first, atol=0.05)


def test_an_unreadable_picture_is_skipped_and_listed(folder, model):
    (folder / "cats/3.png").write_bytes(FILES["cats/3.png"][:200])
    (folder / "empty.jpg").write_bytes(b"")
    with pytest.warns(UserWarning, match=r"(?s)Skipped 2 of 12.*cats/3.png: damaged.*empty.jpg: not a JPEG"):
        features = embed(folder, model)
    assert features.keys() == FILES.keys() - {"cats/3.png"}
    np.testing.assert_allclose(
        features["cats/4.png"], *embed([folder / "cats/4.png"], model).values(), atol=0.05
    )


def test_nothing_is_embedded_twice_and_an_interrupted_call_goes_on(folder, model, tmp_path, embedded):
    def interrupt(done, total):
        if done == 5:
            raise KeyboardInterrupt

    shutil.copy(folder / "cats/1.png", folder / "copy.png")
    with pytest.raises(KeyboardInterrupt):
        embed_all(folder, model, cache=tmp_path / "cache.db", progress=interrupt)
    assert len(embed_all(folder, model, cache=tmp_path / "cache.db").features) == 12
    assert len(embedded) == 11


def test_other_weights_in_the_same_folder_are_another_model(folder, tmp_path):
    results = [
        embed_all(folder, str(tiny.save_model(tmp_path / "m", seed)), cache=tmp_path / "cache.db").features
        for seed in (1, 2)
    ]
    assert np.abs(results[0]["cats/1.png"] - results[1]["cats/1.png"]).max() > 0.3


def test_the_command_writes_a_features_file_and_keeps_a_cache(folder, model, tmp_path, monkeypatch):
    (folder / "bad.jpg").write_bytes(b"no")
    first = crowdweb("embed", folder, "--out", tmp_path / "a.npz", "--model", model)
    assert "Skipped bad.jpg: not a JPEG" in first.err and "11 pictures" in first.err
    (folder / "bad.jpg").unlink()
    monkeypatch.setenv("CROWDWEB_MODEL", model)
    monkeypatch.setattr(encoder, "load_encoder", None)
    crowdweb("embed", folder, "--out", tmp_path / "b.npz")
    one, other = read_features(tmp_path / "a.npz"), read_features(tmp_path / "b.npz")
    assert one.keys == other.keys == sorted(FILES) and np.array_equal(one.values, other.values)
    assert one.model == other.model == weights.model_identity(model)


def test_a_damaged_cache_only_costs_time(folder, model, tmp_path):
    (tmp_path / "cache/crowdweb").mkdir(parents=True)
    (tmp_path / "cache/crowdweb/features.sqlite3").write_bytes(b"rubbish" * 100)
    assert "cannot be used" in crowdweb("embed", folder, "--out", tmp_path / "a.npz", "--model", model).err
    assert len(read_features(tmp_path / "a.npz")) == 11


def test_refusals_name_the_cause(folder, model, tmp_path):
    def refusal(pictures, *flags, out="a.npz"):
        return crowdweb("embed", pictures, "--out", tmp_path / out, "--model", model, *flags).refusal

    (tmp_path / "bad.png").write_bytes(b"no")
    pickled = shutil.copytree(model, tmp_path / "pickled")
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    damaged = shutil.copytree(model, tmp_path / "damaged")
    (damaged / "model.safetensors").write_bytes(b"cut")
    assert "No such file" in refusal(tmp_path / "absent")
    assert "no pictures in it" in refusal(folder / "notes.txt")
    assert "No picture could be read" in refusal(tmp_path / "bad.png")
    assert "a folder that exists" in refusal(folder, out="absent/a.npz")
    assert "does not exist" in refusal(folder, "--model", tmp_path / "absent")
    assert "other formats are never loaded" in refusal(folder, "--model", pickled)
    assert "cannot be used on pictures" in refusal(folder, "--model", damaged)
    assert not (tmp_path / "a.npz").exists()


def test_without_the_extra_the_message_says_what_to_install(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"pip install '\.\[pixels\]'"):
        embed(folder, "some/model")


@pytest.mark.skipif(not weights.is_installed(), reason="needs the pixels extra")
def test_offline_a_missing_model_says_how_to_supply_one_and_torch_is_never_imported(folder, tmp_path):
    script = (
        "import sys, aggregation.pixels\n"
        "try: aggregation.pixels.embed(sys.argv[1])\n"
        "except aggregation.InputError as error: print(error, 'torch' in sys.modules)"
    )
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    said = subprocess.check_output([sys.executable, "-c", script, folder], env=environment, text=True)
    assert "hf download google/siglip2-base-patch16-224 --local-dir" in said and said.endswith("False\n")


def test_aggregate_embeds_photos_once_and_labels_those_with_no_vote(
    folder, model, tmp_path, monkeypatch, embedded
):
    monkeypatch.setenv("CROWDWEB_MODEL", model)
    votes = [f"{n},{worker},{'yes' if n % 2 else 'no'}\n" for n in range(10) for worker in "ab"]
    (tmp_path / "votes.csv").write_text("image,worker,label\n" + "".join(votes))
    first, second = (crowdweb("aggregate", tmp_path / "votes.csv", "--photos", folder) for _ in range(2))
    assert first.out == second.out and len(embedded) == 11
    assert [row["image"] for row in first.rows if row["votes"] == "0"] == ["cats/10.png"]
