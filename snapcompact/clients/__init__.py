"""Clients of the service. `snapcompact.clients.wrap` wraps the vendors' own."""

from snapcompact.clients.http import AsyncClient, Client

__all__ = ["AsyncClient", "Client"]
