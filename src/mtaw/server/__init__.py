"""The HTTP server. docs/server.md describes it."""
