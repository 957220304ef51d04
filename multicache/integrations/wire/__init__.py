"""OpenAI's two chat endpoints over HTTP, for the client wrapper and the proxy."""
