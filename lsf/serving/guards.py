"""What the server refuses before it reads a request's body."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

ANSWER_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
]


class Guards:
    """Refuses other sites' requests, and bodies of more than `most_bytes`.

    A site can point a name of its own at this machine. So the server answers only to an address,
    to localhost, and to the `names` that it is given.
    """

    def __init__(self, app: ASGIApp, most_bytes: int, names: frozenset[str]) -> None:
        self.app = app
        self.most_bytes = most_bytes
        self.names = names | {"localhost"}
        self.too_large = f"the upload is larger than the limit of {most_bytes / 1e6:g} MB"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            await refusal(scope, receive, send)
            return
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self.most_bytes:
                raise HTTPException(413, self.too_large)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *ANSWER_HEADERS]
            await send(message)

        await self.app(scope, counted, with_headers)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        origin = headers.get("origin")
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if not self._is_own(host):
            return _answer(403, f"this server is not {host!r}; give its name with --name")
        if origin is not None and origin.lower().partition("://")[2] != host:
            return _answer(403, "requests from other sites are refused")
        if is_foreign and scope["method"] != "GET":
            return _answer(403, "requests from other sites are refused")
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > self.most_bytes:
            return _answer(413, self.too_large)
        return None

    def _is_own(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.names or bool(ipaddress.ip_address(name).version)
        except ValueError:
            return False


def _answer(status: int, cause: str) -> JSONResponse:
    return JSONResponse({"detail": cause}, status)
