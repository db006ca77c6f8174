"""From queries to the bodies of their responses."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from mtaw.server import monitoring
from mtaw.server.follower import Follower
from mtaw.server.schemas import Query, RecommendQuery, RerankQuery, SearchQuery, SimilarQuery
from mtaw.serving.recommender import Recommendations, Recommender

SEARCH_RESULTS = 30


class Visit(NamedTuple):
    id: str | None
    session: list[Any]
    history: list[Any]


def kind_of(query: Query) -> Hashable:
    """Queries of one kind are answered by one call, which is much cheaper than one for each."""
    if isinstance(query, RecommendQuery):
        return query.k, query.exclude_seen, repr(query.filters())
    return id(query)


def answer(follower: Follower, queries: list[Any]) -> list[Any]:
    """For queries of one kind."""
    recommender = follower.recommender
    match query := queries[0]:
        case RecommendQuery():
            return _recommend(follower, queries)
        case SimilarQuery():
            pairs = recommender.similar(str(query.item), query.k, **query.filters())
            return [_item_list(recommender, query, pairs)]
        case RerankQuery():
            visit = _visit(recommender, query.session_id, query.session, query.history)
            pairs = recommender.rerank(visit.session, query.items, visit.history)
            return [_item_list(recommender, query, pairs)]
        case SearchQuery():
            return [_search(recommender, query)]
    raise TypeError(query)


def _recommend(follower: Follower, queries: list[RecommendQuery]) -> list[Any]:
    recommender, first = follower.recommender, queries[0]
    visits = [_visits(recommender, query) for query in queries]
    lists = iter(
        recommender.recommend(
            [visit.session for of_query in visits for visit in of_query],
            first.k,
            histories=[visit.history for of_query in visits for visit in of_query],
            exclude_seen=first.exclude_seen,
            **first.filters(),
        )
    )
    bodies = []
    for query, of_query in zip(queries, visits, strict=True):
        results = [_recommended(follower, query, visit, next(lists)) for visit in of_query]
        bodies.append(results[0] if query.several is None else {"results": results})
    return bodies


def _visits(recommender: Recommender, query: RecommendQuery) -> list[Visit]:
    if query.several is None:
        return [_visit(recommender, query.session_id, query.session, query.history)]
    nothing = [None] * len(query.several)
    columns = query.session_ids or nothing, query.sessions or nothing, query.histories or nothing
    return [_visit(recommender, *given) for given in zip(*columns, strict=True)]


def _visit(recommender: Recommender, session_id: Any, session: Any, history: Any) -> Visit:
    if session_id is None:
        return Visit(None, session, history or [])
    session_id = str(session_id)
    history = recommender.history(session_id) if history is None else history
    return Visit(session_id, recommender.session(session_id), history)


def _recommended(
    follower: Follower, query: RecommendQuery, visit: Visit, pairs: Recommendations
) -> dict[str, Any]:
    recommender = follower.recommender
    body = _item_list(recommender, query, pairs)
    if query.explain:
        body["reasons"] = recommender.reasons(visit.session, body["items"])
        body["attention"] = recommender.attention(visit.session)
        if query.titles:
            cited = [reason["item"] for reason in body["reasons"] if reason and "item" in reason]
            body["titles"] |= recommender.titles(cited)
    if visit.id is not None:
        follower.hit_rate.remember(visit.id, visit.session, body["items"])
    if pairs.unknown_items:
        monitoring.UNKNOWN_ITEMS.inc(len(pairs.unknown_items))
    if pairs.is_fallback:
        monitoring.FALLBACKS.inc()
    return body


def _item_list(recommender: Recommender, query: Query, pairs: Recommendations) -> dict[str, Any]:
    items = [item for item, _ in pairs]
    body: dict[str, Any] = {
        "items": items,
        "scores": [score for _, score in pairs],
        "unknown_items": pairs.unknown_items,
        "is_fallback": pairs.is_fallback,
    }
    if query.titles:
        body["titles"] = recommender.titles(items)
    return body


def _search(recommender: Recommender, query: SearchQuery) -> list[Any]:
    items = recommender.search(query.text, SEARCH_RESULTS)
    if not query.titles:
        return items
    titles = recommender.titles(items)
    return [{"item": item, "title": titles.get(item)} for item in items]
