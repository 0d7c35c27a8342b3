from django.urls import URLPattern, path

from crowdweb.runs import api

pages: list[URLPattern] = []
routes = [
    path("methods/", api.Methods.as_view(), name="methods"),
    path("synsets/<int:pk>/runs/", api.Runs.as_view(), name="runs"),
    path("runs/<int:pk>/", api.RunDetail.as_view(), name="run"),
    path("runs/<int:pk>/repeat/", api.Repeat.as_view(), name="run-repeat"),
    path("runs/<int:pk>/disagreements/", api.Disagreements.as_view(), name="disagreements"),
    path("runs/<int:pk>/workers/", api.Learned.as_view(), name="run-workers"),
]
