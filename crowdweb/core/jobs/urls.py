from django.urls import path

from crowdweb.core.jobs import api, views

pages = [
    path("projects/<int:pk>/jobs/", views.jobs, name="jobs"),
    path("jobs/<int:pk>/", views.job, name="job"),
    path("jobs/<int:pk>/progress/", views.progress, name="job-progress"),
    path("jobs/<int:pk>/cancel/", views.cancel, name="job-cancel"),
]
routes = [
    path("projects/<int:pk>/jobs/", api.Jobs.as_view(), name="jobs"),
    path("jobs/<int:pk>/", api.JobDetail.as_view(), name="job"),
    path("jobs/<int:pk>/cancel/", api.Cancel.as_view(), name="job-cancel"),
]
