"""Routes for reviewing. Labels are saved, and disputes settled, through `expert-labels/`."""

from typing import Any

import numpy as np
from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from aggregation.choices import fold
from aggregation.methods import THRESHOLD
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import PageQuery, page, paged, valid, window
from crowdweb.experts import experts
from crowdweb.imports.tables import truth
from crowdweb.review import doubts, explanation, findings, history, overrules, serializers, thresholds
from crowdweb.review.comparison import Comparison
from crowdweb.review.crosstab import Crosstab, Selection
from crowdweb.runs import outcomes, scheduler
from crowdweb.runs.api import LabelSerializer, RunAccepted, finished, run_accepted
from crowdweb.runs.labels import FinalLabels, RunLabels, final_run
from crowdweb.synsets import images
from crowdweb.synsets.access import fetch_synset
from crowdweb.synsets.models import Image


class FinalRun(APIView):
    @extend_schema(responses=serializers.FinalRun)
    def get(self, request: Request, pk: int) -> Response:
        """The run that gives the final labels. With none, the majority does."""
        run = final_run(fetch_synset(request, pk))
        return Response({"run": run and run.pk, "chosen": bool(run and run.chosen)})

    @extend_schema(request=serializers.FinalRun, responses=serializers.FinalRun)
    def put(self, request: Request, pk: int) -> Response:
        """Choose the run that gives the final labels."""
        synset = fetch_synset(request, pk, Role.EXPERT)
        chosen = valid(serializers.FinalRun, request.data)["run"]
        scheduler.choose(synset, finished(request, chosen) if chosen else None)
        return self.get(request, pk)


class CellImages(APIView):
    @extend_schema(parameters=[serializers.CellQuery], responses=paged(LabelSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The images of one cell of majority × method, the surest first."""
        run, query = finished(request, pk), valid(serializers.CellQuery, request.query_params)
        places = {fold(name): place for place, name in enumerate(run.seen.choice_names)}
        for name in (query["majority"], query["label"]):
            if fold(name) not in places:
                raise InputError(f"{name!r} is not one of the choices: {', '.join(run.seen.choice_names)}.")
        cell = run.cell_range(places[fold(query["majority"])], places[fold(query["label"])])
        shown, cursor = window(request, len(cell))
        rows = run.results.read("by_cell", cell.start + shown.start, cell.start + shown.stop)
        return page(request, RunLabels(run).take(rows).records(), cursor)


class Ties(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(LabelSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The images whose vote is tied, with the labels that the run gave them."""
        run = finished(request, pk)
        table = Crosstab.of_run(run, Selection(outcomes.TIED))
        shown, cursor = window(request, table.shown_count)
        positions, _ = table.find(shown.start, shown.stop)
        return page(request, RunLabels(run).take(outcomes.rows(run, positions)).records(), cursor)


class Accuracy(APIView):
    @extend_schema(responses=serializers.AccuracySerializer)
    def get(self, request: Request, pk: int) -> Response:
        """The run's labels against an imported truth. With none, both counts are 0."""
        right, total = truth.accuracy(finished(request, pk)) or (0, 0)
        return Response({"images": total, "right": right})


class Findings(APIView):
    @extend_schema(responses=serializers.FindingsSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """What `auto` found. For other methods the lists are empty."""
        return Response(findings.record(finished(request, pk)))


class Compare(APIView):
    @extend_schema(parameters=[PageQuery], responses=serializers.ComparisonSerializer)
    def get(self, request: Request, pk: int, other: int) -> Response:
        """Two runs of a synset: their table, and the images on which they differ."""
        comparison = Comparison(finished(request, pk), finished(request, other), Selection())
        shown, cursor = window(request, comparison.table.shown_count)
        first, second, _ = comparison.take(shown.start, shown.stop)
        pairs = zip(first.records(), second.records(), strict=True)
        response = page(request, [{"image": a["image"], "first": a, "second": b} for a, b in pairs], cursor)
        response.data |= {
            "choices": comparison.table.choices,
            "pairs": comparison.table.pairs(),
            "only_first": comparison.only_first,
            "only_second": comparison.only_second,
        }
        return response


class Threshold(APIView):
    @extend_schema(parameters=[serializers.Threshold], responses=serializers.PreviewSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """What a run of two choices would say under another threshold."""
        run = finished(request, pk)
        wanted = THRESHOLD.clean(valid(serializers.Threshold, request.query_params)["threshold"])
        preview = thresholds.Preview(run, wanted)
        labels, below = preview.borderline()
        records, own, final = labels.records(), preview.own, preview.final()
        data = {
            "threshold": preview.threshold,
            "counts": {preview.negative: own.rejected, preview.positive: own.accepted},
            "changed": own.changed,
            "final_counts": {preview.negative: final.rejected, preview.positive: final.accepted},
            "final_changed": final.changed,
            "histogram": preview.histogram(),
            "below": records[:below],
            "above": records[below:],
        }
        return Response(serializers.PreviewSerializer(data).data)

    @extend_schema(request=serializers.Threshold, responses={202: RunAccepted})
    def post(self, request: Request, pk: int) -> Response:
        """Run again with this threshold, and let the new run give the final labels."""
        run = finished(request, pk, Role.EXPERT)
        wanted = valid(serializers.Threshold, request.data)["threshold"]
        return run_accepted(thresholds.save(run, wanted, user_of(request)))


class Queue(APIView):
    @extend_schema(parameters=[serializers.QueueQuery], responses=paged(LabelSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """Final labels that no expert has judged, the one most likely to be wrong first."""
        synset = fetch_synset(request, pk)
        query, final = valid(serializers.QueueQuery, request.query_params), FinalLabels(synset)
        run = doubts.order(final, query.get("run"))
        labels, cursor = doubts.doubtful(final, run, query.get("cursor", 0), query["limit"])
        return page(request, labels.records(), cursor, run=run and run.pk)


class Suspects(APIView):
    @extend_schema(parameters=[serializers.QueueQuery], responses=paged(serializers.SuspectSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """Every image of a labelled data set, the most doubtful first, by its latest run.

        The order means something once the images have features.
        """
        synset = fetch_synset(request, pk)
        if synset.has_tags:
            raise InputError(f"Labels are doubted for each tag. Ask for one of the tags of {synset}.")
        query = valid(serializers.QueueQuery, request.query_params)
        if not synset.current.vote_count:
            return page(request, [], None)
        if (run := doubts.order(FinalLabels(synset), query.get("run"))) is None:
            raise InputError(
                "The labels have not been checked yet. Wait for the project's jobs, or start a run."
            )
        start = query.get("cursor", 0)
        stop = start + query["limit"]
        labels = RunLabels(run).take(run.results.read("doubtful", start, stop))
        own, best = labels.probability, labels.probabilities.max(axis=1)
        suggested = np.where(best > own, labels.probabilities.argmax(axis=1), labels.label)
        columns = {
            "image": labels.keys,
            "label": [labels.choices[i] for i in labels.label],
            "suggested": [labels.choices[i] for i in suggested],
            "probability": own.tolist(),
            "suggested_probability": best.tolist(),
        }
        results = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return page(request, results, stop if stop < run.results.size("doubtful") else None, run=run.pk)


class Explanation(APIView):
    @extend_schema(parameters=[serializers.ImageQuery], responses=serializers.ExplanationSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """One image: its labels, every vote with its weight, and what experts said."""
        synset = fetch_synset(request, pk)
        query, final = valid(serializers.ImageQuery, request.query_params), FinalLabels(synset)
        done = synset.runs.done().with_arrays()
        run = fetch(request, done, query["run"], Role.VIEWER) if "run" in query else final.run
        image = Image.objects.filter(pk__in=images.ids_by_key(synset, [query["image"]]).values()).first()
        if image is None:
            raise Http404(experts.NO_SUCH_IMAGE)
        found = explanation.of_image(final, image, run, done.latest_of_each().order_by("pk"))
        data = found | {
            "image": image.key,
            "final": found["label"],
            "runs": [record | {"run": each.pk, "method": each.method} for each, record in found["runs"]],
            "reason": found["why"].reason,
            "explanation": found["why"].text,
        }
        return Response(serializers.ExplanationSerializer(data).data)


class Disputes(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(serializers.DisputeSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """Images on which experts disagree. An expert label with `settles` ends a dispute."""
        synset = fetch_synset(request, pk)
        query = valid(PageQuery, request.query_params)
        found = list(history.disputes(synset).filter(image__gt=query.get("cursor", 0))[: query["limit"] + 1])
        shown = [verdict.image for verdict in found[: query["limit"]]]
        standings = history.standings(synset, [image.pk for image in shown])
        rows = [{"image": image.key, "labels": standings[image.pk].words} for image in shown]
        data: Any = serializers.DisputeSerializer(rows, many=True).data
        return page(request, data, shown[-1].pk if len(found) > len(shown) else None)


class Undo(APIView):
    @extend_schema(request=serializers.Action, responses=serializers.Undone)
    def post(self, request: Request, pk: int) -> Response:
        """Take back labels that you saved together. They stay in the history."""
        synset = fetch_synset(request, pk, Role.EXPERT)
        ids = overrules.undo(synset, user_of(request), **valid(serializers.Action, request.data))
        return Response({"undone": len(ids)})
