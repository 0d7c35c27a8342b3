"""Pictures into features. This is the only place that imports torch, and only when a model is loaded."""

from aggregation.pixels.archives import (
    Contents,
    Entry,
    find_pictures,
    in_zip,
    is_litter,
    is_picture,
    printable,
)
from aggregation.pixels.decoder import MAX_PIXELS, open_picture, plain_file, square_picture
from aggregation.pixels.embeddings import Embedded, Pictures, embed, embed_all
from aggregation.pixels.encoder import Encoder, Vector, load_encoder
from aggregation.pixels.text import reads_text
from aggregation.pixels.weights import DEFAULT_MODEL, is_installed, model_identity, model_parts
