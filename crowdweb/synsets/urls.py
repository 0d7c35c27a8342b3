from django.urls import path

from crowdweb.synsets import api, views

pages = [
    path("pictures/<int:pk>/", views.picture, {"field": "file"}, name="picture"),
    path("pictures/<int:pk>/thumbnail/", views.picture, {"field": "thumbnail"}, name="thumbnail"),
]
routes = [
    path("synsets/", api.Synsets.as_view(), name="synsets"),
]
