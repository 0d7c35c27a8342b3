from django.urls import path

from crowdweb.review.suspects import api, views

pages = [
    path("synsets/<int:pk>/suspects/", views.summary, name="suspects"),
    path("synsets/<int:pk>/suspects/accept/", views.accept, name="suspects-accept"),
]
routes = [path("synsets/<int:pk>/suspects/", api.Suspects.as_view(), name="suspects")]
