from django.urls import path

from crowdweb.review.workers import api, views

WORKER = "synsets/<int:pk>/workers/<int:worker_pk>"

pages = [
    path("synsets/<int:pk>/workers/", views.workers, name="workers"),
    path(f"{WORKER}/", views.worker, name="worker"),
    path(f"{WORKER}/previews/", views.start_preview, name="worker-previews"),
    path(f"{WORKER}/previews/<int:job_pk>/", views.preview, name="worker-preview"),
    path(f"{WORKER}/exclude/", views.change, {"exclude": True}, name="worker-exclude"),
    path(f"{WORKER}/mark/", views.mark, name="worker-mark"),
    path(f"{WORKER}/restore/", views.change, {"exclude": False}, name="worker-restore"),
]
routes = [
    path("synsets/<int:pk>/workers/", api.Workers.as_view(), name="workers"),
    path("synsets/<int:pk>/exclusions/", api.Exclusions.as_view(), name="exclusions"),
    path(f"{WORKER}/", api.WorkerDetail.as_view(), name="worker"),
    path(f"{WORKER}/differences/", api.Differences.as_view(), name="worker-differences"),
    path(f"{WORKER}/synsets/", api.WorkerSynsets.as_view(), name="worker-synsets"),
    path(f"{WORKER}/preview/", api.Preview.as_view(), name="worker-preview"),
    path(f"{WORKER}/exclusion/", api.WorkerExclusion.as_view(), name="worker-exclusion"),
]
