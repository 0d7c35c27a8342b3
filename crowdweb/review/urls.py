from django.urls import path

from crowdweb.review import api
from crowdweb.review.likeness import api as likeness_api
from crowdweb.review.likeness import views as likeness
from crowdweb.review.raters import api as raters_api
from crowdweb.review.raters import views as raters
from crowdweb.review.suspects import views as suspects
from crowdweb.review.views import images, results, runs
from crowdweb.review.workers import api as workers_api
from crowdweb.review.workers import views as workers

WORKER = "synsets/<int:pk>/workers/<int:worker_pk>"

pages = [
    path("synsets/<int:pk>/runs/", runs.runs, name="runs"),
    path("synsets/<int:pk>/runs/final/", runs.choose, name="choose-run"),
    path("runs/<int:pk>/repeat/", runs.repeat, name="run-repeat"),
    path("synsets/<int:pk>/disagreements/", results.disagreements, name="disagreements"),
    path("synsets/<int:pk>/compare/", results.compare, name="compare"),
    path("runs/<int:pk>/", results.run, name="run"),
    path("runs/<int:pk>/methods/", results.other_methods, name="run-methods"),
    path("runs/<int:pk>/threshold/", results.threshold, name="threshold"),
    path("synsets/<int:pk>/images/<int:image_id>/", images.image, name="image"),
    path("synsets/<int:pk>/review/", images.queue, name="queue"),
    path("synsets/<int:pk>/review/disputes/", images.disputes, name="disputes"),
    path("synsets/<int:pk>/review/history/", images.past_labels, name="history"),
    path("synsets/<int:pk>/review/judge/", images.judge, name="judge"),
    path("synsets/<int:pk>/review/undo/", images.undo, name="undo"),
    path("synsets/<int:pk>/agreement/", raters.agreement, name="agreement"),
    path("synsets/<int:pk>/meeting/", raters.meet, name="meeting"),
    path("synsets/<int:pk>/images/<int:image_id>/similar/", likeness.similar, name="similar"),
    path("synsets/<int:pk>/review/duplicates/", likeness.duplicates, name="duplicates"),
    path("synsets/<int:pk>/review/outliers/", likeness.outliers, name="outliers"),
    path("synsets/<int:pk>/map/", likeness.map_page, name="map"),
    path("synsets/<int:pk>/map/dots/", likeness.dots, name="map-dots"),
    path("synsets/<int:pk>/map/label/", likeness.label_region, name="map-label"),
    path("synsets/<int:pk>/suspects/", suspects.summary, name="suspects"),
    path("synsets/<int:pk>/suspects/accept/", suspects.accept, name="suspects-accept"),
    path("synsets/<int:pk>/workers/", workers.workers, name="workers"),
    path(f"{WORKER}/", workers.worker, name="worker"),
    path(f"{WORKER}/previews/", workers.start_preview, name="worker-previews"),
    path(f"{WORKER}/previews/<int:job_pk>/", workers.preview, name="worker-preview"),
    path(f"{WORKER}/exclude/", workers.change, {"exclude": True}, name="worker-exclude"),
    path(f"{WORKER}/mark/", workers.mark, name="worker-mark"),
    path(f"{WORKER}/restore/", workers.change, {"exclude": False}, name="worker-restore"),
]
routes = [
    path("synsets/<int:pk>/agreement/", raters_api.Agreement.as_view(), name="agreement"),
    path("synsets/<int:pk>/final-run/", api.FinalRun.as_view(), name="final-run"),
    path("runs/<int:pk>/cell/", api.CellImages.as_view(), name="run-cell"),
    path("runs/<int:pk>/ties/", api.Ties.as_view(), name="run-ties"),
    path("runs/<int:pk>/accuracy/", api.Accuracy.as_view(), name="run-accuracy"),
    path("runs/<int:pk>/findings/", api.Findings.as_view(), name="run-findings"),
    path("runs/<int:pk>/compare/<int:other>/", api.Compare.as_view(), name="compare"),
    path("runs/<int:pk>/threshold/", api.Threshold.as_view(), name="threshold"),
    path("synsets/<int:pk>/queue/", api.Queue.as_view(), name="queue"),
    path("synsets/<int:pk>/image/", api.Explanation.as_view(), name="image"),
    path("synsets/<int:pk>/disputes/", api.Disputes.as_view(), name="disputes"),
    path("synsets/<int:pk>/undo/", api.Undo.as_view(), name="undo"),
    path("synsets/<int:pk>/similar/", likeness_api.Similar.as_view(), name="similar"),
    path("synsets/<int:pk>/duplicates/", likeness_api.Duplicates.as_view(), name="duplicates"),
    path("synsets/<int:pk>/outliers/", likeness_api.Outliers.as_view(), name="outliers"),
    path("synsets/<int:pk>/suspects/", api.Suspects.as_view(), name="suspects"),
    path("synsets/<int:pk>/workers/", workers_api.Workers.as_view(), name="workers"),
    path("synsets/<int:pk>/exclusions/", workers_api.Exclusions.as_view(), name="exclusions"),
    path(f"{WORKER}/", workers_api.WorkerDetail.as_view(), name="worker"),
    path(f"{WORKER}/differences/", workers_api.Differences.as_view(), name="worker-differences"),
    path(f"{WORKER}/synsets/", workers_api.WorkerSynsets.as_view(), name="worker-synsets"),
    path(f"{WORKER}/preview/", workers_api.Preview.as_view(), name="worker-preview"),
    path(f"{WORKER}/exclusion/", workers_api.WorkerExclusion.as_view(), name="worker-exclusion"),
]
