"""The HTTP service: compaction, recall, the proxy, MCP and the inspector."""

from snapcompact.service.app import create_app

__all__ = ["create_app"]
