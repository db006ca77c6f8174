"""A run's result, as one self-contained page and as a few lines for the terminal."""

from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs


def render_report(
    metrics: dict[str, Any],
    histories: dict[str, Any],
    rows: dict[str, Any],
    comparison: go.Figure,
    curves: go.Figure,
    settings: dict[str, Any],
) -> str:
    charts = {"comparison": chart_html(comparison), "curves": chart_html(curves)}
    template = "evaluation/report.html.jinja"
    return render_page(
        template, settings, metrics=metrics, histories=histories, rows=rows, **charts
    )


def render_page(template: str, settings: dict[str, Any], **content: Any) -> str:
    templates = Environment(
        loader=PackageLoader("mtaw", "."), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template(template).render(
        settings=pd.json_normalize(settings).to_dict("records")[0],
        plotly_js=get_plotlyjs(),
        **content,
    )


def console_summary(metrics: dict[str, Any], report: Path, title: str = "Test results") -> str:
    data = metrics["data"]
    table = pd.DataFrame(metrics["test"]).T.to_string(float_format="{:.2f}".format)
    notes = list(metrics.get("notes", []))
    if len(metrics.get("validation", {})) > 1:
        notes.append(f"Delivered: {metrics['delivered']}, the best on validation.")
    ending = "\n".join([*notes, f"Report: {report}"])
    return (
        f"\n{title} (%) on {data['source']}\n"
        f"{data['train_examples']:,} training examples, {data['test_examples']:,} test examples, "
        f"{data['items']:,} items\n\n{table}\n\n{ending}"
    )


def chart_html(figure: go.Figure) -> str:
    return figure.to_html(full_html=False, include_plotlyjs=False, config={"displayModeBar": False})
