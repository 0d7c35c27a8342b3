import pytest

from aggregation.pixels.encoder import Encoder
from tests.pixels import tiny


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return str(tiny.save_model(tmp_path_factory.mktemp("tiny")))


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    return str(tiny.save_text_model(tmp_path_factory.mktemp("tiny-text")))


@pytest.fixture
def embedded(monkeypatch):
    """An entry for every picture that a model has been through."""
    seen, encode = [], Encoder.encode

    def counting(self, pictures, max_pixels):
        pictures = list(pictures)
        for read, outcome in zip(pictures, encode(self, pictures, max_pixels), strict=True):
            seen.append(read)
            yield outcome

    monkeypatch.setattr(Encoder, "encode", counting)
    return seen
