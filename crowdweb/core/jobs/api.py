from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from crowdweb.accounts.projects.access import fetch, fetch_project
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import PageQuery, page_of_rows, paged, valid
from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.access import fetch_to_cancel
from crowdweb.core.jobs.models import STATUS_FILTERS, Job


class JobSerializer(serializers.ModelSerializer):
    progress = serializers.FloatField(help_text="From 0 to 1.")
    error = serializers.SerializerMethodField(help_text="Why it failed.")
    result = serializers.DictField(help_text="What it did, once it is done.")

    class Meta:
        model = Job
        fields = [
            *("id", "project", "title", "status", "progress", "step", "error", "result"),
            *("cancelled", "attempts", "created", "started", "finished"),
        ]
        read_only_fields = fields

    def get_error(self, job: Job) -> str | None:
        return job.error or None


class JobQuery(PageQuery):
    status = serializers.ChoiceField(
        list(STATUS_FILTERS), required=False, help_text="`pending` is `queued` or `running`."
    )


class Jobs(APIView):
    @extend_schema(operation_id="jobs_list", parameters=[JobQuery], responses=paged(JobSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """A project's jobs, newest first."""
        jobs = fetch_project(request, pk, Role.ADMIN).jobs.all()
        if status := valid(JobQuery, request.query_params).get("status"):
            jobs = jobs.filter(status__in=STATUS_FILTERS[status])
        return page_of_rows(request, jobs, JobSerializer, newest_first=True)


class JobDetail(APIView):
    @extend_schema(responses=JobSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Poll this until `status` is `done` or `failed`."""
        return Response(JobSerializer(fetch(request, Job.objects.all(), pk, Role.VIEWER)).data)


class Cancel(APIView):
    @extend_schema(request=None, responses=JobSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """For an admin, or whoever started the job. A running one stops at its next step; an ended one stays."""
        job = fetch_to_cancel(request, pk)
        queueing.cancel(job)
        job.refresh_from_db()
        return Response(JobSerializer(job).data)
