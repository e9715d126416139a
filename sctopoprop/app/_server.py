"""The HTTP server. Every URL starts with a secret token, which unlike a cookie reaches no other port of the host."""

import asyncio
import ipaddress
import secrets
import socket
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.validation import check_interval
from sctopoprop.app._controller import Controller
from sctopoprop.app._protocol import get_max_request_size

STATIC_DIRECTORY = Path(__file__).with_name("static")
MAX_PORT = 65_535
SHUTDOWN_TIMEOUT_SECONDS = 3
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class AccessControl:
    """Requires the token, a known Host against DNS rebinding, and no foreign Origin.

    `launch_token` redirects to the token once. The browser is started with it, as other users can see its arguments.
    """

    def __init__(self, app: ASGIApp, token: str, launch_token: str | None, host_names: set[str]) -> None:
        self._app = app
        self._token = token
        self._launch_token = launch_token
        self._host_names = host_names

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        await self._select_handler(scope)(scope, receive, send_with_headers)

    def _select_handler(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if (host if host.endswith("]") else host.rsplit(":", 1)[0]) not in self._host_names:
            return PlainTextResponse("The Host header is not a name of this server.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("Requests from other sites are refused.", 403)
        given_token = scope["path"].removeprefix("/").partition("/")[0].encode()
        if self._launch_token and secrets.compare_digest(given_token, self._launch_token.encode()):
            self._launch_token = None
            return RedirectResponse(f"/{self._token}/")
        if not secrets.compare_digest(given_token, self._token.encode()):
            return PlainTextResponse("Open the URL that the app printed when it started.", 403)
        return self._app


class AppServer(uvicorn.Server):
    def __init__(self, app: Starlette, controller: Controller) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            log_config=None,
            log_level="critical",  # its log would show the token, and a traceback for each request that Ctrl-C ends
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
        )
        super().__init__(config)
        self._controller = controller

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._controller.status.close()  # the long polls would delay the exit
        await super().shutdown(sockets)


def check_no_event_loop() -> None:
    with suppress(RuntimeError):
        asyncio.get_running_loop()
        raise InputError("`run_server` cannot run inside an event loop. In a notebook, use `create_widget`.")


def open_listener(host: str, port: int) -> socket.socket:
    check_interval("port", port, 0, MAX_PORT)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on port {port} of {host!r}: {error.strerror or error}.") from None
    # Accepted sockets inherit this. Without it, each reply waits 40 ms for an acknowledgment of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def create_app(controller: Controller, token: str, launch_token: str | None, host_names: set[str]) -> Starlette:
    async def answer_request(request: Request) -> Response:
        reply = await run_in_threadpool(controller.answer_request, await request.body())
        return Response(reply, media_type="application/octet-stream")

    return Starlette(
        routes=[
            Route(f"/{token}/api", answer_request, methods=["POST"]),
            Mount(f"/{token}", StaticFiles(directory=STATIC_DIRECTORY, html=True)),
        ],
        middleware=[Middleware(AccessControl, token, launch_token, host_names)],
        max_body_size=get_max_request_size(controller.n_cells),
    )


def serve_app(controller: Controller, listener: socket.socket, host: str, *, open_browser: bool) -> None:
    """Raise `KeyboardInterrupt` after Ctrl-C, once the server has stopped."""
    address, port = listener.getsockname()[:2]
    if ipaddress.ip_address(address).is_unspecified:
        host = socket.getfqdn()
    host = f"[{host}]" if ":" in host else host.lower()
    token = secrets.token_urlsafe()
    launch_token = secrets.token_urlsafe() if open_browser else None
    server = AppServer(create_app(controller, token, launch_token, {host, *LOOPBACK_NAMES}), controller)
    print(f"The app is at http://{host}:{port}/{token}/\nPress Ctrl-C to save and stop.", flush=True)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[f"http://{host}:{port}/{launch_token}"], daemon=True).start()
    server.run([listener])
