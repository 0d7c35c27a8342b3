from django.urls import path

from crowdweb.review import api
from crowdweb.review.raters import api as raters_api
from crowdweb.review.raters import views as raters
from crowdweb.review.views import images, results, runs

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
    path("synsets/<int:pk>/review/history/", images.history, name="history"),
    path("synsets/<int:pk>/review/judge/", images.judge, name="judge"),
    path("synsets/<int:pk>/review/undo/", images.undo, name="undo"),
    path("synsets/<int:pk>/agreement/", raters.agreement, name="agreement"),
    path("synsets/<int:pk>/meeting/", raters.meet, name="meeting"),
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
]
