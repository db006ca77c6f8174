"""The charts of the report, which `kedro viz` also previews."""

from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from mtaw.evaluation.metrics import PAPER_METRICS

COLOURS = ["#1f6fb2", "#d9822b", "#6b7785", "#2e8b57"]
LAYOUT = {"template": "plotly_white", "height": 340, "margin": {"l": 50, "r": 20, "t": 40, "b": 50}}


def learning_curves(history: dict[str, Any]) -> go.Figure:
    """The training loss and the validation metrics by epoch, with the chosen epoch marked."""
    epochs = history["epochs"]
    numbers = [epoch["epoch"] for epoch in epochs]
    curves = {"Loss": [epoch["loss"] for epoch in epochs]} | {
        name: [epoch["validation"][name] for epoch in epochs] for name in ("P@20", "MRR@20")
    }
    figure = make_subplots(cols=len(curves), subplot_titles=list(curves))
    for column, (name, values) in enumerate(curves.items(), start=1):
        curve = go.Scatter(
            x=numbers, y=values, name=name, mode="lines+markers", line_color=COLOURS[0]
        )
        figure.add_trace(curve, row=1, col=column)
    if epochs:
        figure.add_vline(x=history["best_epoch"], line_dash="dot", line_color=COLOURS[1])
    figure.update_xaxes(title_text="Epoch", dtick=len(epochs) // 10 + 1)
    return figure.update_layout(showlegend=False, **LAYOUT)


def model_comparison(metrics: dict[str, Any]) -> go.Figure:
    names = PAPER_METRICS
    bars = [
        go.Bar(name=model, x=names, y=[scores[name] for name in names], texttemplate="%{y:.1f}")
        for model, scores in metrics["test"].items()
    ]
    return go.Figure(bars).update_layout(yaxis_title="Test set (%)", colorway=COLOURS, **LAYOUT)
