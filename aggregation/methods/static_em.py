"""Label TAG's baseline: `tag` with one window over all of a worker's votes."""

from aggregation.evidence import Inputs
from aggregation.methods import label_tag
from aggregation.methods.base import Fit, Method, most_rounds


def fit(inputs: Inputs, max_iter: int) -> Fit:
    return label_tag.fit(inputs, window="all", file_order=False, max_iter=max_iter)


METHOD = Method(
    "static-em",
    "Weighs each worker by their agreement with the labels, regardless of time. Compare tag with it to see "
    "whether time matters.",
    fit,
    (most_rounds(),),
)
