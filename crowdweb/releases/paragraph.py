"""How a release's labels were made and how good they are, as a paragraph to paste into a paper."""

from collections import Counter
from typing import Any

from django.core.cache import cache

from aggregation.methods import METHODS
from aggregation.quality import agreement_of_counts
from crowdweb.core.templatetags.pages import counted, percent
from crowdweb.experts.audits import reports
from crowdweb.releases import cards
from crowdweb.releases.label_sets import parts_in_turn
from crowdweb.releases.models import Release
from crowdweb.review.raters import figures
from crowdweb.runs.models import Run

_EVIDENCE = {"features": "features of the pictures", "predictions": "a model's predictions"}


def paragraph(release: Release, audit: reports.Report | None) -> str:
    card, counts = release.card, release.card["counts"]
    given = counts.get("given", 0)
    has_crowd, votes = counts["votes"] > given, "with no votes"
    if has_crowd:
        votes = f"from {counted(counts['votes'], 'vote')} by {_crowd(release)['workers']}"
    elif given:
        votes = f"from a data set that came with {counted(given, 'label')}"
    sentences = [
        f"{card['project']} (release {release}) has {counted(release.label_count, 'label')} in "
        f"{counted(release.synset_count, 'synset')}, {votes}."
    ]
    if tags := counts.get("tags"):
        sentences.append(
            f"Tags make up {tags:,} of the synsets, so an answer is a vote on each tag that it was asked about."
        )
    if models := card.get("models"):
        are = "is a model" if len(models) == 1 else "are models"
        sentences.append(f"{len(models):,} of them {are}, which the figures of agreement leave out.")
    if has_crowd and given:
        sentences.append(f"The votes include {counted(given, 'label')} that a data set came with.")
    sentences += agreement_sentences(release) if has_crowd else []
    if by_method := counts["votes"] or counts["by_expert"] < release.label_count:
        sentences.append(
            f"{_made(has_crowd, counts)} with {_methods(card['methods'])}, and {_experts(counts)}."
        )
    else:
        sentences.append(f"No method labelled any image: {_experts(counts)}.")
    if accepted := counts.get("accepted"):
        sentences.append(f"On {counted(accepted, 'image')}, the method's suggestion was accepted unseen.")
    for kind, words in _EVIDENCE.items():
        if by_method and counts.get(f"with_{kind}") and (synsets := _using(release, kind)):
            sentences.append(f"The method was also given {words}, in {counted(synsets, 'synset')}.")
    if release.stale_count:
        changed = "the votes, features or expert labels changed after the method had run"
        sentences.append(f"In {counted(release.stale_count, 'synset')}, {changed}.")
    if unvoted := counts.get("unvoted"):
        sentences.append(f"{counted(unvoted, 'label')} rest{'s' * (unvoted == 1)} on no vote.")
    if audit is None:
        return " ".join([*sentences, "The error rate has not been measured."])
    sentences.append(f"In an audit of a stratified random sample, {audit.sentence}")
    if audit.ambiguous.value:
        share = f"{percent(audit.ambiguous.value, 1)} ({reports.interval(audit.ambiguous)})"
        sentences.append(f"A further {share} are ambiguous.")
    if audit.unseen:
        sentences.append(f"The judges could not see {counted(audit.unseen, 'other sampled image')}.")
    return " ".join(sentences)


def agreement_sentences(release: Release) -> list[str]:
    crowd = _crowd(release)
    if found := crowd.get("agreement"):
        sentences = [figures.sentence(found), *[figures.BIASED] * found["bought_by_doubt"]]
        if found["settled"]:
            sentences.append(
                f"The votes differed on {counted(found['split'], 'image')}, of which an expert label settled "
                f"{found['settled']:,}; the figures are those of the votes alone."
            )
        return sentences
    if crowd["alpha"] is None:
        return ["Krippendorff's alpha is undefined, as no two votes could disagree."]
    low, high = crowd["alpha_range"]
    spread = f" (median over synsets; range {low:.2f} to {high:.2f})" if release.synset_count > 1 else ""
    sentences = [f"The votes' agreement is Krippendorff's alpha = {crowd['alpha']:.2f}{spread}."]
    if "fleiss" in (medians := crowd.get("medians", {})):
        pairwise, kappa = percent(medians["pairwise"], 1), medians["fleiss"]
        sentences.append(
            f"The median pairwise agreement is {pairwise}, and the median Fleiss' kappa {kappa:.2f}."
        )
    return sentences


def _using(release: Release, kind: str) -> int:
    """A run records the features that its synset had, also if its method ignores them."""
    able = [name for name, method in METHODS.items() if method.uses_features]
    return release.parts.filter(card__method__in=able, card__evidence__has_key=kind).count()


def _made(has_crowd: bool, counts: dict[str, int]) -> str:
    if has_crowd:
        return "Votes were aggregated"
    if not counts["votes"]:
        return "The images were labelled"
    has_evidence = counts["with_features"] or counts["with_predictions"]
    return "The given labels were checked" if has_evidence else "The given labels were taken over unchecked"


def _experts(counts: dict[str, int]) -> str:
    if not counts["by_expert"]:
        return "an expert gave no label"
    if "from_audits" not in counts:  # Cards up to 1.1.0 don't tell the two apart.
        return f"an expert gave {counted(counts['by_expert'], 'label')}, counting any given in an audit"
    marks = counts["from_audits"]
    own = counts["by_expert"] - marks - counts.get("accepted", 0)
    gave = f"an expert gave {counted(own, 'label') if own else 'no label'}"
    return f"{gave}, besides {marks:,} given in earlier audits" if marks else gave


def _methods(used: list[dict[str, Any]]) -> str:
    synsets: Counter[str] = Counter()
    for recipe in used:
        method = recipe["method"]
        changed = str(Run(method=method, parameters=recipe["parameters"])).removeprefix(method)
        name = f"the method “{method}”{changed} of Crowdweb {recipe['library_version']}"
        synsets[name] += recipe["synsets"]
    if len(synsets) == 1:
        return next(iter(synsets))
    return " and ".join(f"{name} in {counted(count, 'synset')}" for name, count in synsets.items())


def _crowd(release: Release) -> dict[str, Any]:
    card = release.card
    if "alpha" in card:
        return card | {"workers": counted(card["counts"]["workers"], "worker")}
    key = f"crowd:{release.csv_sha256}:{release.pk}"
    return cache.get_or_set(key, lambda: _recounted(release), timeout=None) or {}


def _recounted(release: Release) -> dict[str, Any]:
    """A card of 1.0.0 has no alpha, and counts workers only by synset. Its parts kept each choice's votes."""
    parts = parts_in_turn(release.parts.all(), ["labels"])
    alphas = cards.alpha_summary(
        agreement_of_counts(part.arrays.read("labels")["counts"]).alpha for part in parts
    )
    workers = max(release.parts.values_list("card__workers", flat=True))
    return alphas | {"workers": "at least " * (release.synset_count > 1) + counted(workers, "worker")}
