"""Giving a run connections of its own.

On a connection that another event loop opened, a request is sent, and billed, but its response cannot be
read. That would happen whenever one client serves both a run and the user's own code.

This is the one use of a private name of the SDK. `copy(http_client=...)` would drop the proxy, certificates
or transport of a client that has its own, and nothing public tells whether it has. `Connection: close` would
not keep a run off a connection that the user's code left open.
"""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

import anthropic
import httpx2


@asynccontextmanager
async def on_this_loop(client: Any) -> AsyncIterator[Any]:
    """A copy of the client, unless the user gave it an `http_client`."""
    if type(getattr(client, "_client", None)).__name__ != "AsyncHttpxClientWrapper":
        yield client
        return
    async with anthropic.DefaultAsyncHttpxClient(verify=_certificates()) as fresh:
        yield client.copy(http_client=fresh)


@cache
def _certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()  # slow to load
