"""The bodies of requests and responses. The recommender checks events and filters itself."""

from itertools import islice
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StrictInt, model_validator
from pydantic_core import from_json

from mtaw.data.ids import MAX_ID_CHARACTERS
from mtaw.errors import UserError
from mtaw.serving.config import MAX_K, MAX_SESSION_CLICKS
from mtaw.serving.events import as_observed

MAX_LISTED_ITEMS = 100_000
MAX_SESSIONS = 100
MAX_EVENTS = 10_000
MAX_ATTRIBUTES = 100
MAX_CONTAINERS = 25_000
MANY_ITEMS, MANY_SESSIONS = 200, 4

Id = Annotated[str, Field(max_length=MAX_ID_CHARACTERS)] | StrictInt
ItemIds = Annotated[list[str | StrictInt], Field(max_length=MAX_LISTED_ITEMS, fail_fast=True)]
History = Annotated[list[str | StrictInt], Field(max_length=MAX_SESSION_CLICKS, fail_fast=True)]
Session = Annotated[
    list[str | StrictInt | dict[str, Any]], Field(max_length=MAX_SESSION_CLICKS, fail_fast=True)
]
SEVERAL = Field(max_length=MAX_SESSIONS, fail_fast=True)


def _example(**body: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [body]})


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @classmethod
    def parse(cls, content: bytes) -> Self:
        if content.count(b"[") + content.count(b"{") > MAX_CONTAINERS:  # they are slow to build
            raise UserError(f"A JSON body may have {MAX_CONTAINERS:,} lists and objects.")
        try:
            body = from_json(content)
        except ValueError as error:
            raise UserError(f"The body is not valid JSON: {error}.") from None
        if isinstance(body, dict) and len(body) > 50:  # pydantic would explain every unknown key
            body = dict(islice(body.items(), 50))
        return cls.model_validate(body)

    def _require_one_of(self, *names: str) -> None:
        if sum(getattr(self, name) is not None for name in names) != 1:
            raise ValueError(f"give exactly one of {', '.join(names)}")


class Query(Body):
    titles: bool = Field(False, description="Also give `titles`.")

    def is_slow(self) -> bool:
        return False


class ListQuery(Query):
    k: StrictInt = Field(20, ge=1, le=MAX_K)
    allow: ItemIds | None = Field(None, description="Only these items may be listed.")
    block: ItemIds | None = Field(None, description="These items may not be listed.")
    where: dict[str, Any] | None = Field(
        None, max_length=MAX_ATTRIBUTES, description="Conditions on the product table's columns."
    )
    at_most: dict[str, Any] | None = Field(
        None, max_length=MAX_ATTRIBUTES, description='Such as {"brand": 2}: two items a brand.'
    )

    def filters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("allow", "block", "where", "at_most")}

    def is_slow(self) -> bool:
        lists = self.allow, self.block, *(self.where or {}).values()
        return self.k > MANY_ITEMS or any(type(v) is list and len(v) > MANY_ITEMS for v in lists)


class SessionQuery(Query):
    session: Session | None = Field(None, description="Item ids or events, oldest first.")
    session_id: Id | None = Field(None, description="A session that /events was told of.")
    history: History | None = Field(None, description="The items of the visitor's earlier visits.")


class RecommendQuery(ListQuery, SessionQuery):
    model_config = _example(session=["sku-1"], k=20)

    sessions: Annotated[list[Session], SEVERAL] | None = None
    session_ids: Annotated[list[Id], SEVERAL] | None = None
    histories: Annotated[list[History | None], SEVERAL] | None = None
    exclude_seen: bool = Field(False, description="Leave out the session's own items.")
    explain: bool = Field(False, description="Also give `reasons` and `attention`.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._require_one_of("session", "session_id", "sessions", "session_ids")
        several = self.several
        if several is not None and self.history is not None:
            raise ValueError("several sessions take `histories`, not `history`")
        if self.histories is not None and (several is None or len(several) != len(self.histories)):
            raise ValueError("`histories` needs `sessions` or `session_ids` of the same length")
        return self

    @property
    def several(self) -> list[Any] | None:
        return self.session_ids if self.sessions is None else self.sessions

    def is_slow(self) -> bool:
        return super().is_slow() or len(self.several or ()) > MANY_SESSIONS


class SimilarQuery(ListQuery):
    model_config = _example(item="sku-1", k=20)

    item: Id


class RerankQuery(SessionQuery):
    model_config = _example(session=["sku-1"], items=["sku-4", "sku-7"])

    items: list[str | StrictInt] = Field(max_length=MAX_K, fail_fast=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._require_one_of("session", "session_id")
        return self

    def is_slow(self) -> bool:
        return len(self.items) > MANY_ITEMS


class SearchQuery(Query):
    text: str = Field("", max_length=200)

    def is_slow(self) -> bool:
        return True  # it may scan the whole catalogue


class Events(Body):
    model_config = _example(events=[{"session": "s1", "item": "sku-1", "type": "view"}])

    events: list[Any] = Field(
        max_length=MAX_EVENTS,
        description="Each has `session` and `item`, and may have `type`, `time`, `visitor`, `id`.",
    )

    @classmethod
    def parse(cls, content: bytes) -> Self:
        body = super().parse(content)
        body.events = as_observed(body.events)
        return body


class ItemList(BaseModel):
    items: list[str] = Field(description="Best first.")
    scores: list[float | None]
    unknown_items: list[str] = Field(description="Those given that the model does not know.")
    is_fallback: bool = Field(description="No item was known, so these are the popular ones.")
    titles: dict[str, str] | None = Field(None, description="By id, for the items that have one.")
    reasons: list[dict[str, Any] | None] | None = Field(None, description="One for each item.")
    attention: list[float] | None = Field(None, description="Each click's share.")


class ItemLists(BaseModel):
    results: list[ItemList] = Field(description="One for each session, in the order given.")
