"""Which of many tags to offer first. An image's own votes have no say in it, or they would sway the next person."""

from collections.abc import Sequence

import numpy as np

from crowdweb.runs.labels import final_run
from crowdweb.synsets.models import Synset

LIKELY = 8


def likely_tags(question: Synset, image_ids: Sequence[int]) -> dict[int, list[int]]:
    """Image id → tags' ids: those that its features suggest, else the commonest."""
    run = final_run(question)
    if run is None:
        return {image: [] for image in image_ids}
    tags = np.array(run.seen.tag_ids)
    commonest = tags[np.argsort(np.negative(run.findings["tags"]), kind="stable")[:LIKELY]].tolist()
    found = dict.fromkeys(image_ids, commonest)
    if "likely" in run.results.layout:
        rows = run.seen.image_rows(image_ids)
        places = run.results.take("likely", rows[rows >= 0])["places"]
        found |= zip(np.array(image_ids)[rows >= 0].tolist(), tags[places].tolist(), strict=True)
    return found
