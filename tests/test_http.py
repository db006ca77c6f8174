"""`mtaw serve` gives what Python gives."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from mtaw import Recommender
from tests.helpers import START, STORED_FOLDER
from tests.servers import eventually, serving

PRODUCTS = "item_id,title,category,price,in_stock\n" + "".join(
    f"{item},Product {item.upper()},{'shoes' if place % 2 else 'hats'},{place + 1},true\n"
    for place, item in enumerate("abcdefghij")
)


@pytest.fixture(scope="module")
def products(tmp_path_factory):
    (path := tmp_path_factory.mktemp("shop") / "products.csv").write_text(PRODUCTS)
    return path


@pytest.fixture(scope="module")
def recommender(products):
    return Recommender.load(STORED_FOLDER, products)


@pytest.fixture(scope="module")
def server(converted, products):
    with serving(converted, "--catalogue", products, "--behind-proxy") as server:
        yield server


def as_json(pairs):
    return {
        "items": list(dict(pairs)),
        "scores": pytest.approx(list(dict(pairs).values()), abs=1e-4),
        "unknown_items": pairs.unknown_items,
        "is_fallback": pairs.is_fallback,
    }


def test_requests_made_at_once_each_get_the_list_that_python_gives(server, recommender):
    options = [{}, {"k": 3}, {"k": 999}, {"exclude_seen": True}, {"allow": ["a", "=1+1"]}]
    options += [{"block": ["b"]}, {"at_most": {"category": 1}}]
    options += [{"where": {"category": name}} for name in ("shoes", "hats")]
    cart = {"item": "c", "type": "cart", "time": START}
    sessions = [["a"], ["b", "<script>", 5], [], list("abcdefg"), ["a", cart]]
    requests = [(session, option) for session in sessions for option in options] * 2
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda request: server.ask(session=request[0], **request[1]), requests)
        for (session, option), answer in zip(requests, answers, strict=True):
            assert answer == as_json(*recommender.recommend([session], **option))

    histories = [["d"], [], ["e", "f"], [], []]
    lists = recommender.recommend(sessions, histories=histories)
    assert server.ask(sessions=sessions, histories=histories) == {"results": [*map(as_json, lists)]}
    assert server.ask(session=["a"], history=["d"]) == as_json(lists[0])
    assert server.ask(sessions=[]) == {"results": []}


def test_similar_and_rerank(server, recommender):
    options = {"k": 3, "where": {"category": "hats"}}
    assert server.ask("/similar", item="a", **options) == as_json(
        recommender.similar("a", **options)
    )
    answer = server.ask("/rerank", session=["a"], items=["unheard of", "c", "b"])
    assert answer["items"] == list(dict(recommender.rerank(["a"], ["unheard of", "c", "b"])))
    assert (len(answer["items"]), answer["unknown_items"]) == (3, ["unheard of"])


def test_titles_and_reasons(server, recommender):
    answer = server.ask(session=["a"], k=3, titles=True, explain=True)
    assert all(answer["titles"][item] == f"Product {item.upper()}" for item in answer["items"])
    assert answer["reasons"] == recommender.reasons(["a"], answer["items"])
    assert server.get("/items", params={"text": " product j\t"}).json() == ["j"]
    found = server.get("/items", params={"text": "product j", "titles": True}).json()
    assert found == [{"item": "j", "title": "Product J"}]


MANY_KEYS = json.dumps(dict.fromkeys(range(100_000), 0))


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("{}", 422, "session"),
        ("{", 422, "JSON"),
        ("[]", 422, "dictionary"),
        ('{"session": "a"}', 422, "list"),
        ('{"session": [NaN]}', 422, "string"),
        ('{"session": [true]}', 422, "string"),
        ('{"session": ["\\ud800"]}', 422, "JSON"),
        ('{"session": [{"item": "a", "time": "noon"}]}', 422, "noon"),
        ('{"session": [], "session_id": "s"}', 422, "exactly one"),
        ('{"sessions": [[]], "histories": []}', 422, "same length"),
        ('{"session": [], "k": 1001}', 422, "1000"),
        ('{"session": [], "blok": ["a"]}', 422, "blok"),
        ('{"session": [], "where": {"colour": "red"}}', 422, "colour"),
        pytest.param(f'{{"session": {[1] * 1001}}}', 422, "1000", id="long session"),
        pytest.param(f'{{"sessions": {[[]] * 101}}}', 422, "100", id="many sessions"),
        pytest.param(f'{{"session": [], "allow": {[1] * 100_001}}}', 422, "100000", id="long list"),
        pytest.param(MANY_KEYS, 422, "Extra", id="many keys"),
        pytest.param(f'{{"{"k" * 10**6}": 1}}', 422, "Extra", id="long key"),
        pytest.param("[" * 10**4, 422, "JSON", id="deep"),
        pytest.param(str([[]] * 25_000), 422, "25,000", id="many lists"),
        pytest.param(" " * 2_000_001, 413, "Large", id="large body"),
    ],
)
def test_a_bad_request_is_refused_briefly_with_its_cause(server, body, status, cause):
    headers = {"Content-Type": "application/json", "Connection": "keep-alive"}
    for content in (body, iter([body.encode()])):  # with its length, and in chunks
        response = server.post("/recommend", content=content, headers=headers)
        assert (response.status_code, len(response.text) < 1000) == (status, True)
        assert cause in response.text


def test_it_has_a_health_check_docs_and_metrics(server):
    assert server.get("/health", headers={"Host": "proxy.example"}).json()["status"] == "ok"
    assert "/recommend" in server.get("/openapi.json").json()["paths"]
    assert "https://" not in server.get("/docs").text
    cors = server.get("/health", headers={"Origin": "https://shop.example"}).headers
    assert "access-control-allow-origin" not in cors
    before = server.metrics()
    server.ask(session=["?", "??"])
    after = server.metrics()
    names = "mtaw_unknown_items_total", "mtaw_fallbacks_total", "mtaw_recommend_seconds_count"
    assert [after[name,] - before[name,] for name in names] == [2, 1, 1]


def test_a_changed_product_table_takes_effect_and_a_bad_one_does_not(server, recommender, products):
    def listed():
        return set(server.ask(session=["a"], allow=["b", "c"])["items"])

    assert listed() == {"b", "c"}
    products.write_text("")
    eventually(lambda: server.health()["catalogue_error"])
    assert listed() == {"b", "c"}
    products.write_text(PRODUCTS.replace("shoes,2,true", "shoes,2,false"))
    eventually(lambda: not server.health()["catalogue_error"])
    assert listed() == {"c"}
