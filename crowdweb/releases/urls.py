from django.urls import path

from crowdweb.releases import views
from crowdweb.releases.api import audits, labels, releases
from crowdweb.releases.auditing import views as auditing

pages = [
    path("synsets/<int:pk>/export/", views.export, name="export"),
    path("projects/<int:pk>/export/", views.project_export, name="project-export"),
    path("projects/<int:pk>/releases/", views.releases, name="releases"),
    path("releases/<int:pk>/", views.release, name="release"),
    path("releases/<int:pk>/delete/", views.delete, name="release-delete"),
    path("releases/<int:pk>/compare/", views.compare, name="release-compare"),
    path("release-comparisons/<int:pk>/", views.comparison, name="release-comparison"),
    path("releases/<int:pk>/audit/", auditing.start, name="release-audit-start"),
    path("release-audits/<int:pk>/", auditing.report, name="release-audit"),
    path("release-audits/<int:pk>/judge/", auditing.judge, name="release-audit-judge"),
    path("release-audits/<int:pk>/delete/", auditing.delete, name="release-audit-delete"),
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
    path("releases/<int:pk>/audits/", audits.Audits.as_view(), name="release-audits"),
    path("release-audits/<int:pk>/", audits.AuditDetail.as_view(), name="release-audit"),
    path("release-audits/<int:pk>/sample/", audits.Sample.as_view(), name="release-audit-sample"),
    path("release-audits/<int:pk>/marks/", audits.Marks.as_view(), name="release-audit-marks"),
]
