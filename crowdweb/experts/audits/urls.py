from django.urls import path

from crowdweb.experts.audits import api, views

pages = [
    path("synsets/<int:pk>/audits/", views.audits, name="audits"),
    path("releases/<int:pk>/audit/", views.start_of_release, name="release-audit-start"),
    path("audits/<int:pk>/", views.report, name="audit"),
    path("audits/<int:pk>/judge/", views.judge, name="audit-judge"),
    path("audits/<int:pk>/delete/", views.delete, name="audit-delete"),
]
routes = [
    path("synsets/<int:pk>/audits/", api.Audits.as_view(), name="audits"),
    path("audits/<int:pk>/", api.AuditDetail.as_view(), name="audit"),
    path("audits/<int:pk>/sample/", api.Sample.as_view(), name="audit-sample"),
    path("audits/<int:pk>/marks/", api.Marks.as_view(), name="audit-marks"),
    path("releases/<int:pk>/audits/", api.ReleaseAudits.as_view(), name="release-audits"),
    path("release-audits/<int:pk>/", api.ReleaseAuditDetail.as_view(), name="release-audit"),
    path("release-audits/<int:pk>/sample/", api.ReleaseSample.as_view(), name="release-audit-sample"),
    path("release-audits/<int:pk>/marks/", api.ReleaseMarks.as_view(), name="release-audit-marks"),
]
