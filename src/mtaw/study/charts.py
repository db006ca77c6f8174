"""The study's charts, which `kedro viz` also previews."""

import pandas as pd
import plotly.graph_objects as go
from plotly.colors import qualitative
from plotly.subplots import make_subplots

from mtaw.evaluation.charts import COLOURS, LAYOUT

CHARTED = ["P@20", "MRR@20"]


def accuracy(table: pd.DataFrame) -> go.Figure:
    models = table[table["seeds"] > 0].sort_values("P@20")
    figure = make_subplots(cols=len(CHARTED), subplot_titles=CHARTED, shared_yaxes=True)
    for column, metric in enumerate(CHARTED, start=1):
        shared = {"y": list(models["model"]), "showlegend": column == 1}
        ours = go.Bar(x=list(models[metric]), orientation="h", name="ours", **shared)
        figure.add_trace(ours.update(marker_color=COLOURS[0]), row=1, col=column)
        if (published := models[f"{metric} paper"]).notna().any():
            paper = go.Scatter(x=list(published), mode="markers", name="paper", **shared)
            figure.add_trace(paper.update(marker={"color": COLOURS[1], "size": 9}), 1, column)
    return figure.update_layout(**LAYOUT).update_layout(height=120 + 24 * len(models))


def gamma_sweep(table: pd.DataFrame) -> go.Figure:
    """Figure 2: the mean over seeds with its standard deviation, and cross-entropy as a line."""
    figure = make_subplots(cols=len(CHARTED), subplot_titles=CHARTED)
    for column, metric in enumerate(CHARTED, start=1):
        curve = go.Scatter(
            x=list(table["gamma"]),
            y=list(table[metric]),
            error_y={"array": list(table[f"{metric} sd"])},
            name=metric,
            mode="lines+markers",
            line_color=COLOURS[0],
        )
        figure.add_trace(curve, row=1, col=column)
        for plain in table.loc[table["gamma"] == 0, metric].dropna():
            line = {"line_dash": "dot", "line_color": COLOURS[1], "row": 1, "col": column}
            figure.add_hline(plain, annotation_text="cross-entropy", **line)
    figure.update_xaxes(title_text="γ", tickvals=list(table["gamma"]))
    return figure.update_layout(showlegend=False, **LAYOUT)


def breakdown(table: pd.DataFrame, subject: str) -> go.Figure:
    parts = list(table.groupby("by", sort=False))
    titles = [f"P@20 by {by}" for by, _ in parts]
    figure = make_subplots(cols=max(1, len(parts)), subplot_titles=titles, shared_yaxes=True)
    for column, (_, part) in enumerate(parts, start=1):
        for number, (name, rows) in enumerate(part.groupby("model", sort=False)):
            line = {"color": qualitative.Dark24[number % 24], "width": 4 if name == subject else 1}
            curve = go.Scatter(x=list(rows["group"]), y=list(rows["P@20"]), name=name, line=line)
            figure.add_trace(curve.update(legendgroup=name, showlegend=column == 1), 1, column)
    return figure.update_xaxes(type="category").update_layout(**LAYOUT).update_layout(height=460)
