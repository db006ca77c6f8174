"""A run's result, as one self-contained page and as a few lines for the terminal."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from mtaw.evaluation.summary import key_figures, live_figures


def render_page(template: str, settings: dict[str, Any], **content: Any) -> str:
    templates = Environment(
        loader=PackageLoader("mtaw", "."), autoescape=True, undefined=StrictUndefined
    )
    templates.filters |= {"count": "{:,}".format, "figure": "{:.2f}".format, "chart": chart_html}
    return templates.get_template(template).render(
        settings=pd.json_normalize(settings).to_dict("records")[0],
        plotly_js=get_plotlyjs(),
        **content,
    )


def console_table(metrics: dict[str, Any], title: str) -> str:
    data = metrics["data"]
    counts = {"train_examples": "training examples", "test_examples": "test examples"}
    sizes = ", ".join(
        f"{data[key]:,} {name}" for key, name in (counts | {"items": "items"}).items()
    )
    table = pd.DataFrame(metrics["test"]).T.to_string(float_format="{:.2f}".format)
    return f"\n{title} (%) on {data['source']}\n{sizes}\n\n{table if metrics['test'] else ''}\n"


def console_summary(metrics: dict[str, Any], report: object) -> str:
    lines = [
        console_table(metrics, "Running figures" if metrics["is_update"] else "Test results"),
        *metrics["notes"],
        metrics["model_statement"],
        *key_figures(metrics["headline"]),
        *live_figures(metrics["headline"], metrics["test_live"]),
    ]
    if (training := metrics["training"].get(metrics["delivered"])) and training["converged"]:
        lines.append(training["text"])
    cautions = [f"Caution: {caution}" for caution in metrics["cautions"]]
    return "\n".join([*lines, *cautions, *([f"Report: {report}"] if report else [])])


def chart_html(figure: go.Figure) -> str:
    """The chart as HTML. Its axes are fixed, so that a swipe over it scrolls the page."""
    fixed = go.Figure(figure).update_layout(dragmode=False)
    fixed.update_xaxes(fixedrange=True).update_yaxes(fixedrange=True)
    return fixed.to_html(full_html=False, include_plotlyjs=False, config={"displayModeBar": False})
