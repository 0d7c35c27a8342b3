from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from aggregation import InputError
from crowdweb.accounts import links
from crowdweb.accounts.models import User
from crowdweb.accounts.projects import members
from crowdweb.accounts.projects.access import fetch, fetch_project, fetch_to_remove, role_in, user_of
from crowdweb.accounts.projects.forms import ABILITIES, InvitationForm, JoinForm, RoleForm, SettingsForm
from crowdweb.accounts.projects.models import Invitation, Member, Project, Role
from crowdweb.accounts.views import signed_in
from crowdweb.core import once
from crowdweb.core.forms import page_with_form, posted, refusal_as_message, refusal_in, render_forms
from crowdweb.core.paging import Pager


@page_with_form
def settings(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch_project(request, pk, Role.ADMIN)
    initial = {"name": project.name, "description": project.description}
    form = SettingsForm(posted(request), initial=initial)
    if form.is_valid():
        Project.objects.filter(pk=pk).update(**form.cleaned_data)
        messages.success(request, "Saved.")
        return redirect("project-settings", pk)
    return render_forms(request, "projects/settings.html", {"project": project, "form": form})


@page_with_form
@never_cache
def all_members(request: HttpRequest, pk: int) -> HttpResponse:
    form = InvitationForm(posted(request))
    project = fetch_project(request, pk, Role.ADMIN if form.is_bound else Role.VIEWER)
    context: dict[str, Any] = {}
    if form.is_valid():
        secret = once.secret(request)
        if not once.repeated(request):
            members.invite(project, by=user_of(request), secret=secret, **form.cleaned_data)
        invitation = members.find(secret)
        if invitation is None:  # Used or revoked since the form was first sent.
            return redirect("members", pk)
        context = {"invitation": invitation, "secret": links.absolute(request, "invitation", secret)}
        form = InvitationForm()
    pager = Pager.of(request, project.members.count(), 100)
    ordered = project.members.select_related("user").order_by("-role", Lower("user__username"), "pk")
    context |= {
        "project": project,
        "members": ordered[pager.start : pager.stop],
        "pager": pager,
        "invitations": members.open_invitations().filter(project=project).order_by("-pk"),
        "abilities": ABILITIES,
        "days": members.DAYS,
        "form": form,
    }
    return render_forms(request, "projects/members.html", context)


@require_POST
def change_role(request: HttpRequest, pk: int) -> HttpResponse:
    member, form = fetch(request, Member.objects.all(), pk, Role.ADMIN), RoleForm(request.POST)
    if not form.is_valid():
        raise InputError("That is not a role.")
    role = form.cleaned_data["role"]
    return _set_role(request, member, role, f"{member.user} now has the {role.label} role.")


@require_POST
def remove_member(request: HttpRequest, pk: int) -> HttpResponse:
    member = fetch_to_remove(request, pk)
    return _set_role(request, member, None, f"{member.user} is no longer in {member.project}.")


@require_POST
def revoke_invitation(request: HttpRequest, pk: int) -> HttpResponse:
    invitation = fetch(request, Invitation.objects.all(), pk, Role.ADMIN)
    invitation.delete()
    messages.success(request, "That link no longer works.")
    return redirect("members", invitation.project_id)


@login_not_required
@page_with_form
@never_cache
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = members.find(secret)
    if invitation is None:
        return render(request, "accounts/dead_link.html", {"reason": members.DEAD_LINK}, status=404)
    project = invitation.project
    context: dict[str, Any] = {
        "invitation": invitation,
        "ability": ABILITIES[Role(invitation.role)].removeprefix("also "),
        "start": _start_page(project, Role(invitation.role)),
    }
    if isinstance(request.user, User):
        if request.method == "POST":
            members.accept(secret, request.user)
            return redirect(context["start"])
        if member := project.members.filter(user=request.user).first():
            context |= {"is_member": True, "start": _start_page(project, Role(member.role))}
        return render(request, "projects/join.html", context)
    form = JoinForm(posted(request))
    if form.is_valid():
        with refusal_in(form):
            given = form.cleaned_data
            member = members.accept_as_new(secret, given["username"], given["password"])
            return signed_in(request, member.user, redirect(context["start"]))
    return render_forms(request, "projects/join.html", context | {"form": form})


def _set_role(request: HttpRequest, member: Member, role: Role | None, outcome: str) -> HttpResponse:
    with refusal_as_message(request):
        members.set_role(member, role, user_of(request))
        messages.success(request, outcome)
    if role_in(user_of(request), member.project) in (None, Role.ANNOTATOR):
        return redirect("home")
    return redirect("members", member.project_id)


def _start_page(project: Project, role: Role) -> str:
    """Annotators can't open the project. The home page lists what they can vote on."""
    return reverse("home") if role == Role.ANNOTATOR else project.get_absolute_url()
