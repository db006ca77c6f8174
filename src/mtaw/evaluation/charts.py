"""The charts of the report, which `kedro viz` also previews. Each is one panel wide, for phones."""

from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

COLOURS = ["#1f6fb2", "#d9822b", "#6b7785", "#2e8b57"]
LAYOUT = {"template": "plotly_white", "height": 340, "margin": {"l": 50, "r": 20, "t": 40, "b": 50}}
LEGEND_ON_TOP = {"orientation": "h", "yref": "container", "y": 1, "yanchor": "top", "x": 0}


def learning_curves(histories: dict[str, Any]) -> go.Figure:
    """The training loss and the validation metrics by epoch, with the chosen epochs marked."""
    titles = ["Loss", "P@20", "MRR@20"]
    figure = make_subplots(rows=len(titles), shared_xaxes=True, vertical_spacing=0.04)
    for (model, history), colour in zip(histories.items(), COLOURS, strict=False):
        epochs = [{"Loss": e["loss"], **e["validation"]} for e in history["epochs"]]
        for row, title in enumerate(titles, start=1):
            curve = go.Scatter(
                x=list(range(1, len(epochs) + 1)),
                y=[epoch.get(title) for epoch in epochs],
                name=model,
                legendgroup=model,
                showlegend=row == 1,
                mode="lines+markers",
                line_color=colour,
            )
            figure.add_trace(curve, row=row, col=1).update_yaxes(title_text=title, row=row)
        if epochs:
            figure.add_vline(x=history["best_epoch"], line_dash="dot", line_color=colour)
    longest = max(len(history["epochs"]) for history in histories.values())
    figure.update_xaxes(dtick=longest // 10 + 1).update_xaxes(title_text="Epoch", row=len(titles))
    return figure.update_layout(LAYOUT | {"height": 560}, legend=LEGEND_ON_TOP)


def model_comparison(metrics: dict[str, Any]) -> go.Figure:
    k = metrics["headline"]["k"] if metrics["headline"] else 20
    names = [f"P@{k}", f"MRR@{k}"]
    bars = [
        go.Bar(name=model, x=names, y=[scores[name] for name in names], texttemplate="%{y:.1f}")
        for model, scores in metrics["test"].items()
    ]
    return go.Figure(bars).update_layout(
        LAYOUT, yaxis_title="Test set (%)", colorway=COLOURS, legend=LEGEND_ON_TOP
    )


def running_figure(nights: list[dict[str, Any]]) -> go.Figure:
    """Plot P@20 on each update's new events, for the model then in use and for the baselines."""
    scored = sorted((night for night in nights if night["examples"]), key=lambda n: n["until"])
    figure = go.Figure()
    for name in ("model", "popular", "recent_items"):
        x, y = [night["until"] for night in scored], [night["P@20"][name] for night in scored]
        figure.add_scatter(x=x, y=y, name=name, mode="lines+markers")
    return figure.update_layout(
        LAYOUT, yaxis_title="P@20 (%)", colorway=COLOURS, legend=LEGEND_ON_TOP
    )
