"""Keeping a run off connections that another event loop opened.

On such a connection a request is sent, and billed, but its response cannot be read. That would happen to a
client that a notebook cell had just used, or that goes from `sl.arun` to `sl.run`.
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
    """The client, or a copy with connections of its own. An `http_client` that the user made is kept."""
    http = client._client
    if type(http).__name__ != "AsyncHttpxClientWrapper" or not _has_connections(http):
        yield client
        return
    async with anthropic.DefaultAsyncHttpxClient(verify=_certificates()) as fresh:
        yield client.copy(http_client=fresh)


def _has_connections(http: httpx2.AsyncClient) -> bool:
    pools = (getattr(transport, "_pool", None) for transport in (http._transport, *http._mounts.values()))
    return any(pool.connections for pool in pools if pool)


@cache
def _certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()  # slow to load
