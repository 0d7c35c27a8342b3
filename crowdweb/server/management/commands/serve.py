import ipaddress
import secrets
import socket
import sys
import threading
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import call_command

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.core.jobs import embedded, runner
from crowdweb.server import http, upkeep
from crowdweb.server.command import ServerCommand, refuse_newer_database


class Command(ServerCommand):
    help = "Migrate, then serve the pages and run the jobs in one process."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="The address to listen on; 0.0.0.0 for all.")
        parser.add_argument("--port", type=int, default=8000, help="0 takes any free port.")

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        host = host.strip("[]")
        # First, so that a port in use does not cost the one chance to show the first password.
        listener = _listen(host, port)
        address = _allow(host, listener)
        refuse_newer_database()
        call_command("migrate", verbosity=0)
        server = http.create_server(listener)
        lines = [f"Crowdweb is at {address}", self.how_to_sign_in()]
        self.prepare()

        # A request gives up the interpreter at every query, and waits this long for a busy job to hand it back.
        sys.setswitchinterval(0.001)
        stop = threading.Event()
        embedded.start()
        threading.Thread(target=upkeep.run, args=[stop], name="sweep", daemon=True).start()
        try:
            print("\n".join(lines), flush=True)
            server.run()  # Returns on Ctrl-C, once the requests under way are answered.
        finally:
            stop.set()
            runner.stop()

    def prepare(self) -> None:
        """Whatever must be there before the first page is served."""

    def how_to_sign_in(self) -> str:
        if User.objects.exists():
            return "Forgot a password? Run: crowdweb changepassword NAME"
        password = secrets.token_urlsafe(12)
        User.objects.create_superuser("admin", password=password)
        return f"Sign in as admin with the password {password}"


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port < 2**16:
        raise InputError(f"--port must be from 0 to 65535, not {port}.")
    try:
        # Of a name's addresses, IPv4 comes first.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        both = host == "::" and socket.has_dualstack_ipv6()
        return socket.create_server(address, family=family, dualstack_ipv6=both)
    except (OSError, UnicodeError) as error:
        reason = (getattr(error, "strerror", "") or "Not a host name").partition(" (")[0]
        raise InputError(f"Cannot listen on {host}:{port}: {reason}. Try another --host or --port.") from None


def _allow(host: str, listener: socket.socket) -> str:
    """Let requests name this host, and say where users find it."""
    bound, port = listener.getsockname()[:2]
    name = f"[{host}]" if ":" in host else host
    if not ipaddress.ip_address(bound).is_unspecified:
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, name]
    else:
        name = "[::1]" if ":" in host else "127.0.0.1"
        if not settings.PUBLIC_URL:  # Nothing tells by which names others know this machine.
            settings.ALLOWED_HOSTS = ["*"]
    local = f"http://{name}:{port}/"
    return f"{settings.PUBLIC_URL}/ (listening on {local})" if settings.PUBLIC_URL else local
