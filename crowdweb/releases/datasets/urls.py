from django.urls import path

from crowdweb.releases.datasets import api, views

pages = [
    path("synsets/<int:pk>/training-set/", views.training_set, name="training-set"),
    path("releases/<int:pk>/datasets/", views.datasets, name="datasets"),
    path("datasets/<int:pk>/", views.dataset, name="dataset"),
    path("datasets/<int:pk>/delete/", views.delete, name="dataset-delete"),
]
routes = [
    path("releases/<int:pk>/datasets/", api.Datasets.as_view(), name="datasets"),
    path("datasets/<int:pk>/", api.DatasetDetail.as_view(), name="dataset"),
    path("datasets/<int:pk>/conflicts/", api.DatasetConflicts.as_view(), name="dataset-conflicts"),
    path("datasets/<int:pk>/download/", api.Download.as_view(), name="dataset-download"),
]
