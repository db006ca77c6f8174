"""Next-item recommendation for anonymous sessions with MTAW (SIGIR 2023)."""

__version__ = "0.1.0"
