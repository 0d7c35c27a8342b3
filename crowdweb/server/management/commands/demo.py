import secrets

from crowdweb.accounts.models import User
from crowdweb.projects.models import Project
from crowdweb.server.demo import project as demo
from crowdweb.server.management.commands import serve

USER = "demo"


class Command(serve.Command):
    help = "As serve, with a demo project of simulated votes."

    def prepare(self) -> None:
        if not Project.objects.filter(name=demo.NAME).exists():
            self.stderr.write("Drawing the demo's pictures…", style_func=str)
            demo.create(self._user())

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
