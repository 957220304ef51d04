"""An ASGI app that stands in front of an OpenAI-compatible server."""

from multicache.errors import needs_extra

with needs_extra("server", "The proxy"):
    from multicache.integrations.proxy.app import create_app

__all__ = ["create_app"]
