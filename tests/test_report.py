"""What the report, the console and metrics.json say, and how the page reads on a phone."""

import pytest

from tests.helpers import (
    TINY,
    browser_page,
    log_rows,
    shop_rows,
    write_log,
)

PHONE = {"viewport": {"width": 390, "height": 750}, "is_mobile": True, "has_touch": True}


def test_the_key_figures_are_the_same_everywhere(finished_project):
    metrics, console = finished_project.metrics(), finished_project.first_run.stdout
    headline, report = metrics["headline"], finished_project.catalog().load("report")
    scores = {name: values["P@20"] for name, values in metrics["test"].items()}
    assert headline["P@20"]["value"] == pytest.approx(scores["mtaw_plus"])
    lead = headline["lead_over"]["recent_items"]["P@20"]
    assert lead["value"] == pytest.approx(scores["mtaw_plus"] - scores["recent_items"])
    for text in (console, report):
        assert "{low:.2f} to {high:.2f}".format(**headline["P@20"]) in text
        assert f"{lead['value']:+.2f}" in text
        assert metrics["model_statement"] in text
        assert metrics["training"]["mtaw_plus"]["text"] in text
        assert "too small" not in text.split("</script>", 1)[-1]


def test_the_breakdowns_and_the_row_account_add_up(project, log):
    rows = shop_rows(0, 400, seconds_apart=50_000)
    write_log(
        log, [(*r, ["view", "Cart"][n % 2]) for n, r in enumerate(rows)], "session,item,time,event"
    )
    catalog = project.run(f"data.path:{log},model.name:sequential_rules")
    metrics = catalog.load("metrics")
    data, whole = metrics["data"], metrics["test"]["sequential_rules"]["MRR@20"]
    assert list(metrics["test_breakdowns"]) == ["week", "event type", "prefix length"]
    for groups in metrics["test_breakdowns"].values():
        assert sum(group["examples"] for group in groups) == data["test_examples"]
        total = sum(group["examples"] * group["sequential_rules"]["MRR@20"] for group in groups)
        assert total / data["test_examples"] == pytest.approx(whole)
    assert metrics["test_breakdowns"]["week"][0]["group"] == "2024-06-10"  # a Monday
    train, validation, test = periods = data["periods"].values()
    assert sum(period["rows"] for period in periods) == catalog.load("row_account")["kept"]
    for period in periods:
        assert period["rows"] - sum(period["no_examples"].values()) == period["examples"]
    assert train["examples"] + validation["examples"] == data["train_examples"]
    assert train["last"] < validation["first"] <= validation["last"] < test["first"]
    assert test["first"] in catalog.load("report")


def test_a_small_test_and_a_short_training_are_told_on_a_phones_first_screen(project, log, capsys):
    write_log(log, log_rows(["abcd"] * 80))
    catalog = project.run(TINY, f"data.path:{log},model.name:mtaw,training.epochs:1")
    cautions, console = catalog.load("metrics")["cautions"], capsys.readouterr().out
    assert "too small to trust: with 24 examples in 8 sessions" in cautions[0]
    assert "ran out of epochs" in cautions[-1]
    assert all(caution in console for caution in cautions)
    with browser_page(**PHONE) as page:
        page.goto((project.versions()[0] / "report.html").as_uri())
        summary = page.locator("#summary")
        assert summary.bounding_box()["y"] + summary.bounding_box()["height"] < 750
        for text in ("Delivered: mtaw", "100.00", "95% interval", "against popular", *cautions):
            assert text in summary.inner_text()


def test_the_page_fits_a_phone_and_a_swipe_over_a_chart_scrolls_it(finished_project):
    with browser_page(**PHONE) as page:
        page.goto((finished_project.versions()[0] / "report.html").as_uri())
        page.locator("summary").click()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        panels = page.locator(".plotly-graph-div .nsewdrag")
        assert panels.count() == 4
        assert all(panel.bounding_box()["width"] > 270 for panel in panels.all())

        name, hit_rate = page.locator("#results tr").nth(2).locator("td").all()[:2]
        assert hit_rate.bounding_box()["x"] + hit_rate.bounding_box()["width"] < 390
        page.locator("#results").evaluate("table => table.parentElement.scrollLeft = 999")
        assert hit_rate.bounding_box()["x"] < 0 < name.bounding_box()["x"]

        chart = page.locator(".plotly-graph-div").last
        chart.scroll_into_view_if_needed()
        axes = "chart => JSON.stringify([chart.layout.xaxis.range, chart.layout.yaxis2.range])"
        before, top, box = (
            chart.evaluate(axes),
            page.evaluate("scrollY"),
            panels.nth(2).bounding_box(),
        )
        touch, y = page.context.new_cdp_session(page), box["y"] + box["height"] / 2
        for step, kind in enumerate(["touchStart", *["touchMove"] * 10, "touchEnd"]):
            points = [] if kind == "touchEnd" else [{"x": 200 + 3 * step, "y": y + 15 * step}]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        page.wait_for_function(f"scrollY < {top} - 50")
        assert chart.evaluate(axes) == before
