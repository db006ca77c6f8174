"""The server's page, in a browser."""

from string import ascii_lowercase

import pytest
from playwright.sync_api import expect

from mtaw import Recommender
from tests.helpers import browser_page
from tests.servers import serving
from tests.test_http_events import point

KEY, MARKUP = "a-long-key", "<img src=x onerror=alert(1)>"
PRODUCTS = f"item_id,title,category\n{MARKUP},,hats\n" + "".join(
    f"{item},<b>Product {item}</b>,shoes\n" for item in [*ascii_lowercase, "SKU-0001"]
)
expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def folder(converted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "products.csv").write_text(PRODUCTS)
    point(folder / "current", converted)
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with serving("current", "--catalogue", "products.csv", key=KEY, cwd=folder) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    with browser_page() as page:
        yield page.context.browser


@pytest.fixture
def page(browser, server):
    page, requested, errors = browser.new_page(), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(str(server.base_url))
    sign_in(page, KEY)
    expect(page.locator("#recommended li")).to_have_count(20)
    yield page
    assert page.locator("img, b").count() == 0
    page.close()
    assert errors == []
    assert all(url.startswith(str(server.base_url)) and KEY not in url for url in requested)


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.get_by_role("button", name="Use this key").click()


def title(item):
    return item if item == MARKUP else f"<b>Product {item}</b>"


def add(page, *items):
    for item in items:
        page.locator("#items button", has_text=title(item)).click()


def shows(page, server, session, **options):
    expect(page.locator("#session .item")).to_have_text(list(map(title, session)))
    answer = server.ask(session=session, explain=True, **options)
    expect(page.locator("#recommended .item")).to_have_text(list(map(title, answer["items"])))
    return answer


def test_a_person_builds_a_session_which_survives_a_reload(page, server):
    page.get_by_label("Search by id").fill(" <IMG ")
    expect(page.locator("#items .item")).to_have_text([MARKUP])
    add(page, MARKUP)
    best = shows(page, server, [MARKUP])["items"][0]
    page.locator("#recommended button").first.click()
    shares = [f"{share:.0%}" for share in shows(page, server, [MARKUP, best])["attention"]]
    page.reload()
    expect(page.locator("#session .figure")).to_have_text(shares)
    page.get_by_label("Leave out items already seen").check()
    shows(page, server, [MARKUP, best], exclude_seen=True)
    page.locator("#session button").first.click()
    shows(page, server, [best], exclude_seen=True)


def test_a_wrong_key_is_asked_for_again(page, server):
    page.evaluate("sessionStorage.clear()")
    page.reload()
    sign_in(page, "wrong")
    expect(page.get_by_text("That API key was refused.")).to_be_in_viewport()
    sign_in(page, KEY)
    shows(page, server, [])


def test_each_reason_is_in_a_shops_words(page, server):
    answer = server.ask(session=["a"], k=5, explain=True, titles=True)
    answer["titles"]["a"] = "Red boots"
    answer["reasons"] = [
        {"kind": "viewed_together", "item": "a"},
        {"kind": "trending"},
        {"kind": "same_category", "value": "shoes"},
        {"kind": "in_session"},
        None,
    ]
    page.route("**/recommend", lambda route: route.fulfill(json=answer))
    add(page, "a")
    words = ["Viewed together with Red boots", "Trending", "same category, shoes", "Seen earlier"]
    expect(page.locator("#recommended .detail")).to_contain_text(words)


def test_offline_a_click_shows_at_once_and_so_does_the_error(page, server):
    page.context.set_offline(True)
    add(page, "a", "b")
    expect(page.locator("#session .item")).to_have_text([title("a"), title("b")])
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.locator("#recommended li")).to_have_count(0)
    page.context.set_offline(False)
    shows(page, server, ["a", "b"])
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_search_does_not_clear_the_lists_error(page, server):
    page.route("**/recommend", lambda route: route.fulfill(status=503, json={"detail": "Busy."}))
    add(page, "a")
    expect(page.get_by_role("alert")).to_contain_text("Busy.")
    page.get_by_label("Search by id").fill("product z")
    expect(page.locator("#items li")).to_have_count(1)
    assert page.get_by_role("alert").is_visible()
    page.unroute("**/recommend")
    shows(page, server, ["a"])  # it tries again by itself


def test_on_a_slow_network_a_removed_click_stays_removed(page, server):
    held = []
    page.route("**/recommend", lambda route: held.append(route))
    add(page, "a", "b", "c")
    for item in "ab":
        page.locator("#session button", has_text=title(item)).click()
    while len(held) < 5:
        page.wait_for_timeout(20)
    for route in reversed(held):  # the oldest answer comes last
        with page.expect_request_finished(lambda request: request.url.endswith("recommend")):
            route.continue_()
    shows(page, server, ["c"])


def test_a_double_click_counts_once(page, server):
    add(page, "a", "b", "c")
    best = shows(page, server, ["a", "b", "c"])["items"][0]
    page.locator("#recommended button").first.dblclick(delay=100)
    shows(page, server, ["a", "b", "c", best])
    page.locator("#session button").first.dblclick(delay=100)
    shows(page, server, ["b", "c", best])


def test_on_a_phone_the_session_is_in_view_after_a_tap(page, server):
    page.set_viewport_size({"width": 360, "height": 640})
    add(page, *"abcde")
    shows(page, server, list("abcde"))
    page.locator("#recommended button").last.click()
    expect(page.locator("#session li").nth(5)).to_be_in_viewport(ratio=0.9)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_it_names_the_new_model_after_a_switch(page, server, folder, finished_project):
    """The last test, as it changes the model."""
    expect(page.locator("#model")).to_contain_text(server.health()["id"][:12])
    point(folder / "current", new := finished_project.model_folder())
    expect(page.locator("#model")).to_contain_text(Recommender.load(new).manifest["id"][:12])
