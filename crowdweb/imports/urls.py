from django.urls import path

from crowdweb.imports import api, views

pages = [
    path("projects/<int:pk>/imports/", views.history, name="imports"),
    path("projects/<int:pk>/upload/", views.upload, name="upload"),
    path("imports/<int:pk>/", views.detail, name="import"),
    path("imports/<int:pk>/preview/", views.draft, name="import-preview"),
    path("imports/<int:pk>/discard/", views.discard, name="import-discard"),
    path("imports/<int:pk>/skipped/", views.skipped, name="import-skipped"),
    path("imports/<int:pk>/undo/", views.undo, name="import-undo"),
]
routes = [
    path("projects/<int:pk>/imports/", api.Imports.as_view(), name="imports"),
    path("projects/<int:pk>/imports/preview/", api.Preview.as_view(), name="import-preview"),
    path("projects/<int:pk>/votes/", api.Votes.as_view(), name="new-votes"),
    path("imports/<int:pk>/", api.ImportDetail.as_view(), name="import"),
    path("imports/<int:pk>/skipped/", api.Skipped.as_view(), name="import-skipped"),
    path("imports/<int:pk>/undo/", api.Undo.as_view(), name="import-undo"),
]
