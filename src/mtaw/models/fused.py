"""Layers with hand-written backward passes, most of them on the native kernels."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from mtaw import native
from mtaw.models.prefixes import Spans


def applies_to(values: Tensor) -> bool:
    """Only while gradients are taken, so that scores never depend on a compiler."""
    return torch.is_grad_enabled() and values.requires_grad and native.can_take(values)


def _draw(rate: float) -> tuple[int, int]:
    """A seed for the kernels' dropout, and its rate in their unit."""
    return int(torch.randint(2**32, ())) if rate else 0, round(rate * 2**16)


class Dropout(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rate: float) -> Tensor:
        ctx.draw = _draw(rate)
        return Dropout.backward(ctx, values)[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        result = gradient.new_empty(gradient.shape)
        native.call("dropout", result.numel(), *ctx.draw, gradient.contiguous(), result)
        return result, None


class UnitRows(Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, dropout_rate: float) -> Tensor:
        rows, result = rows.contiguous(), rows.new_empty(rows.shape)
        ctx.settings = rows.shape[:-1].numel(), rows.shape[-1], *_draw(dropout_rate)
        ctx.save_for_backward(rows)
        native.call("unit_rows", *ctx.settings, rows, result)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (rows,), result = ctx.saved_tensors, gradient.new_empty(gradient.shape)
        native.call("unit_rows_backward", *ctx.settings, rows, gradient.contiguous(), result)
        return result, None


class PlainUnitRows(Function):
    """`F.normalize` along the last axis, with a backward pass that allocates once."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor) -> Tensor:
        inverse_length = vectors.norm(dim=-1, keepdim=True).clamp_(min=1e-12).reciprocal_()
        units = vectors * inverse_length
        ctx.save_for_backward(units, inverse_length)
        return units

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        units, inverse_length = ctx.saved_tensors
        result = gradient * units
        along_unit = result.sum(dim=-1, keepdim=True)
        return torch.addcmul(gradient, units, along_unit, value=-1, out=result).mul_(inverse_length)


class Linear(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor, bias: Tensor, relu: bool) -> Tensor:
        values, result = values.contiguous(), values.new_empty(*values.shape[:-1], len(weight))
        ctx.settings = values.shape[:-1].numel(), *weight.T.shape, relu
        native.call("linear", *ctx.settings, values, weight.T.contiguous(), bias, result)
        ctx.save_for_backward(values, weight, result)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        values, weight, _ = saved = ctx.saved_tensors
        to_values, threads = torch.empty_like(values), torch.get_num_threads()
        parts = weight.new_zeros(threads, *weight.shape), weight.new_zeros(threads, len(weight))
        native.call(
            "linear_backward", *ctx.settings, *saved, gradient.contiguous(), to_values, *parts
        )
        return to_values, parts[0].sum(dim=0), parts[1].sum(dim=0), None


class Attention(Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, states: Tensor, spans: Spans) -> Tensor:
        queries, states = queries.contiguous(), states.contiguous()
        longest = int(spans.starts.diff().max())
        ctx.layout = (
            len(spans.starts) - 1,
            longest,
            states.shape[-1],
            spans.from_each_click,
            spans.starts,
        )
        weights, result = queries.new_empty(len(queries), longest), torch.empty_like(queries)
        native.call("attention", *ctx.layout, queries, states, weights, result)
        ctx.save_for_backward(queries, states, weights)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        saved = ctx.saved_tensors
        results = torch.empty_like(saved[0]), torch.empty_like(saved[1])
        native.call("attention_backward", *ctx.layout, *saved, gradient.contiguous(), *results)
        return *results, None


def also_on_spans(
    attention: Callable[[Tensor, Tensor, Tensor], Tensor],
) -> Callable[[Tensor, Tensor, Tensor | Spans], Tensor]:
    """Let the native kernel stand in for Eq. 2 where the prefixes are packed."""

    @wraps(attention)
    def either(queries: Tensor, states: Tensor, visible: Tensor | Spans) -> Tensor:
        if isinstance(visible, Spans):
            return Attention.apply(queries, states, visible)
        return attention(queries, states, visible)

    return either
