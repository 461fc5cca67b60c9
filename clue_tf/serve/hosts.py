"""Keeping other sites' pages from using a service on the user's own machine.

A browser lets any page post to loopback, and names that page in the Origin header. A page can also
have its own name resolve to loopback (DNS rebinding), and then the Host header has that name.
"""

from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from clue_tf.errors import ClueError


class OwnHostsOnly:
    """Middleware that refuses a foreign Host or Origin. `allowed` has names from `host_name`."""

    def __init__(
        self, app: ASGIApp, allowed: Iterable[str], advice: str = "--allow-host NAME lets one in."
    ) -> None:
        self._app, self._allowed, self._advice = app, frozenset(allowed), advice

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (header := self._foreign_header(scope)):
            detail = f"The {header} header names another site. {self._advice}".rstrip()
            await JSONResponse({"detail": detail}, 403)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _foreign_header(self, scope: Scope) -> str | None:
        """The name of the header that names another site, if one does.

        A browser always sends Host, so a request without one comes from no page, and may pass.
        """
        headers = Headers(scope=scope)
        host, origin = headers.get("host"), headers.get("origin")
        if host is not None:
            name, address = _name_in(f"//{host}"), scope["server"][0]
            if not (name in self._allowed or name == address or _is_loopback(name)):
                return "Host"
        if origin is not None:
            is_own_page = origin.partition("://")[2] == host
            if not (is_own_page or _name_in(origin) in self._allowed):
                return "Origin"
        return None


def host_name(given: str) -> str:
    """A host's name as browsers send it, from a name with or without a scheme and a port."""
    name = _name_in(given if "://" in given else f"//{given}")
    if not name or "*" in name:
        raise ClueError(f"--allow-host takes one host's name, such as example.org, not {given!r}.")
    return name


def _name_in(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").encode("idna").decode().removesuffix(".")
    except ValueError:
        return ""


def _is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"
