"""The charts of the report, which `kedro viz` also previews."""

from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from mtaw.evaluation.metrics import PAPER_METRICS

COLOURS = ["#1f6fb2", "#d9822b", "#6b7785", "#2e8b57"]
LAYOUT = {"template": "plotly_white", "height": 340, "margin": {"l": 50, "r": 20, "t": 40, "b": 50}}


def learning_curves(histories: dict[str, Any]) -> go.Figure:
    """The training loss and the validation metrics by epoch, with the chosen epochs marked."""
    titles = ["Loss", "P@20", "MRR@20"]
    figure = make_subplots(cols=len(titles), subplot_titles=titles)
    for (model, history), colour in zip(histories.items(), COLOURS, strict=False):
        epochs = [{"Loss": e["loss"], **e["validation"]} for e in history["epochs"]]
        for column, title in enumerate(titles, start=1):
            curve = go.Scatter(
                x=list(range(1, len(epochs) + 1)),
                y=[epoch.get(title) for epoch in epochs],
                name=model,
                legendgroup=model,
                showlegend=column == 1,
                mode="lines+markers",
                line_color=colour,
            )
            figure.add_trace(curve, row=1, col=column)
        if epochs:
            figure.add_vline(x=history["best_epoch"], line_dash="dot", line_color=colour)
    longest = max(len(history["epochs"]) for history in histories.values())
    figure.update_xaxes(title_text="Epoch", dtick=longest // 10 + 1)
    return figure.update_layout(**LAYOUT)


def model_comparison(metrics: dict[str, Any]) -> go.Figure:
    names = PAPER_METRICS
    bars = [
        go.Bar(name=model, x=names, y=[scores[name] for name in names], texttemplate="%{y:.1f}")
        for model, scores in metrics["test"].items()
    ]
    return go.Figure(bars).update_layout(yaxis_title="Test set (%)", colorway=COLOURS, **LAYOUT)
