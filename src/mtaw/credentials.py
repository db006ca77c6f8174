"""Keep the passwords and tokens of URLs out of files and messages."""

import re
from urllib.parse import quote, unquote

# A password may contain slashes, as S3 secrets do, so the match extends to the last "@".
_USER = r"(?:[^/@:]*:.*|[^/]*)@"
_SHORTEST_SECRET = 4


def without_credentials(location: str) -> str:
    """
    >>> without_credentials("zip://a.csv::s3://key:se/cret@shop/log.zip?token")
    'zip://a.csv::s3://shop/log.zip'
    """
    parts = re.split(r"::(?=\w+://)", location)
    return "::".join(
        re.sub(r"[?#].*", "", re.sub(f"(?<=://){_USER}", "", part)) if "://" in part else part
        for part in parts
    )


def scrubbed(text: str, *locations: str | None) -> str:
    """Remove from a library's message the credentials of these locations and of any URL in it.

    >>> scrubbed("403 for url='http://h/x?sig=abcd', key KEY12", "s3://KEY12:pass@bucket/x")
    "403 for url='http://h/x', key ***"
    """
    for location in filter(None, locations):
        text = text.replace(location, without_credentials(location))
    text = re.sub(r"\w+://[^\s'\"]+", lambda url: without_credentials(url[0]), text)
    secrets = [secret for location in locations for secret in _secrets_in(location or "")]
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def _secrets_in(location: str) -> set[str]:
    found = re.findall(f"://({_USER})", location) + re.findall(r"://.*?\?(.*)", location)
    parts = {part for whole in found for part in (whole, *re.split(r"[:@&/]|[^&=]*=", whole))}
    spellings = {way(part) for part in parts for way in (str, quote, unquote)}
    return {spelling for spelling in spellings if len(spelling) >= _SHORTEST_SECRET}
