"""A batch's lists of items to allow and to block, from parameters and from files."""

import csv
import re
from pathlib import Path

from mtaw.errors import UserError
from mtaw.serving.config import RecommendConfig
from mtaw.serving.recommender import Recommender

Ids = list[str] | None


def allow_and_block(recommender: Recommender, config: RecommendConfig) -> tuple[Ids, Ids]:
    """Read both lists. Having no known item is an error only for the allow list."""
    allow = _listed(recommender, "allow", config.allow, config.allow_file)
    if allow is not None and len(recommender.unknown(allow)) == len(set(allow)):
        source = (
            f"recommend.allow_file: {config.allow_file}" if config.allow_file else "recommend.allow"
        )
        cause = f"has no item that the model knows, such as {allow[-1]!r}" if allow else "is empty"
        raise UserError(f"{source} {cause}, so every list would be empty.")
    return allow, _listed(recommender, "block", config.block, config.block_file)


def _listed(recommender: Recommender, name: str, given: str | Ids, file: str | None) -> Ids:
    ids = [given] if isinstance(given, str) else given
    if not file:
        return ids
    where = f"recommend.{name}_file: {file}"
    try:
        with Path(file).expanduser().open(encoding="utf-8-sig") as lines:
            in_file = [_id_on(line.strip(), recommender, where) for line in lines]
    except (UnicodeError, csv.Error) as error:
        raise UserError(f"{where} is not UTF-8 text: {error}") from error
    return [*(ids or []), *filter(None, in_file)]


def _id_on(line: str, recommender: Recommender, where: str) -> str:
    """The id on one line. Lines are parsed separately, so a stray quote cannot swallow the next."""
    if not recommender.unknown([line]):
        return line
    for separator in ",;\t|":
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]
        # pandas writes 101 as 101.0 if a value is missing.
        filled = [
            re.sub(r"^(\d+)\.0$", r"\1", c) if recommender.unknown([c]) else c for c in cells if c
        ]
        if len(recommender.unknown(filled)) < len(set(filled)):
            if len(filled) > 1:
                raise UserError(f"{where} has several columns, as in {line!r}. Keep the ids alone.")
            return filled[0]
    return line.strip(',;"')
