from django.urls import URLPattern, path

from crowdweb.votes import api

pages: list[URLPattern] = []
#: A project's votes share their route with the feed, which `imports` adds to `api.ProjectVotes`.
routes = [path("synsets/<int:pk>/votes/", api.SynsetVotes.as_view(), name="synset-votes")]
