import secrets

from crowdweb.accounts.models import User
from crowdweb.accounts.projects import creating
from crowdweb.accounts.projects.models import Project
from crowdweb.server.demo import from_dataset, from_pictures, from_raters, from_votes, no_crowd
from crowdweb.server.management.commands import serve
from crowdweb.synsets.editing import project_deletion

USER = "demo"


class Command(serve.Command):
    help = "As serve, with demo projects of simulated votes."

    def prepare(self) -> None:
        for demo in (from_votes, from_pictures, no_crowd, from_raters, from_dataset):
            if Project.objects.filter(name=demo.NAME).exists():
                continue
            self.stderr.write(f"Making {demo.NAME}…", style_func=str)
            # It gets its name last, so that the next start can tell one that was interrupted.
            unfinished, user = f"{demo.NAME}, loading", self._user()
            for project in Project.objects.filter(name=unfinished):
                project_deletion.start(project, unfinished, user=user)
            project = creating.create(unfinished, user, demo.DESCRIPTION)
            demo.fill(project, user)
            for release in project.releases.all():  # Its card has the name that the project had so far.
                release.card["project"] = demo.NAME
                release.save(update_fields=["card"])
            Project.objects.filter(pk=project.pk).update(name=demo.NAME)

    def how_to_sign_in(self) -> str:
        user = self._user()
        if user.last_login:
            return f"Sign in as {USER}. For a new password, run: crowdweb changepassword {USER}"
        password = secrets.token_urlsafe(12)
        user.set_password(password)
        user.save(update_fields=["password"])
        return f"Sign in as {USER} with the password {password}"

    def _user(self) -> User:
        """On a new installation it is the first account, and so manages the others."""
        first = not User.objects.exists()
        return User.objects.filter(username=USER).first() or User.objects.create_user(
            USER, is_superuser=first
        )
