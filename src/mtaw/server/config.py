"""A server's settings."""

import ipaddress
from dataclasses import dataclass, field
from pathlib import Path

from mtaw.errors import UserError

DEFAULT_EVENTS = "events.db"


@dataclass(frozen=True)
class ServerConfig:
    folder: Path
    catalogue: Path | None
    events: str | None = field(repr=False)  # None: the default file, made at the first event
    keep_days: int
    host: str
    port: int
    workers: int
    behind_proxy: bool
    origins: tuple[str, ...]
    api_key: str | None = field(repr=False)

    def __post_init__(self) -> None:
        if not (self.is_on_loopback or self.api_key or self.behind_proxy):
            raise UserError(
                f"On {self.host or 'every address'}, anyone could read and write visitors' events. "
                "Set MTAW_API_KEY, or give --behind-proxy if a proxy guards this server."
            )
        if self.api_key and not (self.api_key.isascii() and self.api_key.isprintable()):
            raise UserError("MTAW_API_KEY travels in a header, so it must be printable ASCII.")
        for origin in self.origins:
            if origin != "*" and (origin.count("/") != 2 or "://" not in origin):
                raise UserError(f"--origin must be like https://shop.example, not {origin!r}.")

    @property
    def is_on_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"
