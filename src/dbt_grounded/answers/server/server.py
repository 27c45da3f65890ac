"""Start the server, and stop it cleanly."""

import socket
from contextlib import ExitStack

from aiohttp import web

from dbt_grounded.answers.server import limits, workers
from dbt_grounded.answers.server.auditor import Auditor
from dbt_grounded.answers.server.logs import log, logging_to_stderr
from dbt_grounded.answers.server.routes import application
from dbt_grounded.answers.server.settings import ServerSettings
from dbt_grounded.errors import SettingsError
from dbt_grounded.language_model import language_model

_REPLIES_FINISH_SECONDS = 20


def serve(settings: ServerSettings) -> None:
    """Runs until SIGINT or SIGTERM."""
    if settings.model:
        language_model(settings.model, settings.model_url)  # Fail now, and not on the first check.
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(settings.host, settings.port))
        stack.enter_context(logging_to_stderr())
        stack.callback(workers.stop_all)
        auditor = Auditor(settings) if settings.upstreams else None
        if auditor:
            stack.callback(auditor.stop)

        async def start() -> web.Application:
            return application(settings, auditor)

        web.run_app(
            start(),
            sock=listener,
            backlog=socket.SOMAXCONN,
            print=lambda _: _announce(settings, listener),
            access_log=None,
            auto_decompress=False,
            max_field_size=limits.HEADER_BYTES,
            handler_cancellation=True,  # When a client hangs up, the provider stops generating and billing.
            shutdown_timeout=_REPLIES_FINISH_SECONDS,
        )


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise SettingsError(
            f"Cannot listen on {host} port {port}: {cause}. Choose another --host or --port."
        ) from None


def _announce(settings: ServerSettings, listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    for provider, upstream in settings.upstreams.items():
        log.info("%s/%s leads to %s", address, provider, upstream)
    if settings.upstreams:
        log.info("The gateway's state is in %s", settings.state_dir)
        if not settings.check_all and not settings.checked_clients:
            log.warning("No reply will be checked. Add --check CLIENT or --check-all.")
    log.info("Listening on %s", address)
