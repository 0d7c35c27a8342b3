from django.urls import path

from crowdweb.releases import views
from crowdweb.releases.api import labels, releases

pages = [
    path("synsets/<int:pk>/export/", views.export, name="export"),
    path("projects/<int:pk>/export/", views.project_export, name="project-export"),
    path("projects/<int:pk>/releases/", views.releases, name="releases"),
    path("releases/<int:pk>/", views.release, name="release"),
    path("releases/<int:pk>/delete/", views.delete, name="release-delete"),
    path("releases/<int:pk>/compare/", views.compare, name="release-compare"),
    path("release-comparisons/<int:pk>/", views.comparison, name="release-comparison"),
]
routes = [
    path("synsets/<int:pk>/labels/", labels.SynsetLabels.as_view(), name="labels"),
    path("synsets/<int:pk>/needs-votes/", labels.SynsetBatch.as_view(), name="needs-votes"),
    path("projects/<int:pk>/labels/", labels.ProjectLabels.as_view(), name="project-labels"),
    path("projects/<int:pk>/needs-votes/", labels.ProjectBatch.as_view(), name="project-needs-votes"),
    path("projects/<int:pk>/releases/", releases.Releases.as_view(), name="releases"),
    path("releases/<int:pk>/", releases.ReleaseDetail.as_view(), name="release"),
    path("releases/<int:pk>/card/", releases.Card.as_view(), name="release-card"),
    path("releases/<int:pk>/comparisons/", releases.Comparisons.as_view(), name="release-comparisons"),
    path("release-comparisons/<int:pk>/", releases.ComparisonDetail.as_view(), name="release-comparison"),
    path("release-comparisons/<int:pk>/changes/", releases.Changes.as_view(), name="release-changes"),
]
