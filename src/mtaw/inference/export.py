"""Export a model's stages to ONNX, and check the export against the modules themselves."""

import io
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from mtaw.data.examples import Examples
from mtaw.data.products import Products
from mtaw.errors import UserError
from mtaw.inference.filters import Filter
from mtaw.inference.runtime import WEIGHT_PREFIX, ExportedStage, Graphs
from mtaw.inference.stages import as_tensors, scorer_of, stages_of, weights_of, with_products
from mtaw.models.base import Model

OPSET = 18
TOLERANCE = 1e-3
CPU = torch.device("cpu")


def trace(
    module: nn.Module, inputs: dict[str, Tensor], *, with_weights: bool, **options: Any
) -> onnx.ModelProto:
    """The first two axes of each input may have any size.

    It uses the TorchScript exporter, which takes a tenth of a second where `torch.export` takes
    several, in every run and update. That exporter is deprecated, so pyproject.toml bounds torch.
    """
    axes = {
        name: {axis: f"{name}_{axis}" for axis in range(min(values.ndim, 2))}
        for name, values in inputs.items()
    }
    # In a thread of its own, which the caller's autocast and other modes of torch do not reach.
    with ThreadPoolExecutor(1) as thread, warnings.catch_warnings(action="ignore"):
        thread.submit(
            torch.no_grad()(torch.onnx.export),
            module,
            tuple(inputs.values()),
            file := io.BytesIO(),  # type: ignore[arg-type]
            input_names=list(inputs),
            dynamic_axes=axes,
            opset_version=OPSET,
            export_params=with_weights,
            do_constant_folding=with_weights,
            dynamo=False,
            **options,
        ).result()
    return onnx.load_from_string(file.getvalue())


def export_stages(
    model: Model, products: Products | None = None
) -> tuple[Graphs, dict[str, list[str]]]:
    """The graph of each stage, and the names of the weights that it reads."""
    model = with_products(model.cpu(), None)  # its own items; the runtime adds a table's others
    weights, graphs, names, samples = weights_of(model), {}, {}, _sample_inputs(model, products)
    for stage, module in stages_of(model).items():
        tensors = [as_tensors(inputs, module.inputs, CPU) for inputs in samples]
        graph = trace(module, dict(zip(module.inputs, tensors[0], strict=True)), with_weights=False)
        names[stage] = _make_weights_external(graph.graph, weights)
        graphs[stage] = graph.SerializeToString()
        exported = ExportedStage(graphs[stage], {name: weights[name] for name in names[stage]})
        for inputs in tensors:
            with torch.no_grad():
                expected = module(*inputs)
            arrays = dict(zip(module.inputs, (values.numpy() for values in inputs), strict=True))
            require_same_scores(exported(arrays), expected)
    return graphs, names


def require_same_scores(exported: Sequence[np.ndarray], expected: Sequence[Tensor]) -> None:
    """Items are not compared, as rounding may swap two whose scores are all but equal."""
    for found, wanted in zip(exported, expected, strict=True):
        if wanted.is_floating_point() and not (
            found.shape == wanted.shape and np.allclose(found, wanted.numpy(), 0, TOLERANCE)
        ):
            raise UserError(
                "ONNX Runtime does not give the model's own scores, so nothing was written. "
                "Install the versions of torch and onnxruntime that constraints.txt names."
            )


def _sample_inputs(model: Model, products: Products | None) -> list[dict[str, Any]]:
    """For all the stages, in other shapes than the first, which is the one that is traced."""
    scorer, random, samples = scorer_of(model, products), np.random.default_rng(0), []
    shapes = [([3, 5], 2, False), ([1], 1, False), ([1, 2, 4, 7, model.window + 3], 20, True)]
    for lengths, k, is_filtered in shapes:
        few_items = random.integers(model.item_count, size=6)  # so that sessions repeat some
        sessions = [random.choice(few_items, length).tolist() for length in lengths]
        allowed = Filter(random.random(model.item_count) < 1 - 0.3 * is_filtered, model.item_count)
        examples = Examples.from_open_sessions(sessions, are_moves=True)
        _, query = next(scorer.queries(examples, allowed, new_only=is_filtered))
        k = min(k, model.item_count)
        own = {"k": np.array(k), "blocked": allowed.penalties}
        samples.append(query | scorer.retrieve(query, k)[2] | own)
    return samples


def _make_weights_external(graph: onnx.GraphProto, weights: dict[str, np.ndarray]) -> list[str]:
    """Turn the inputs that are weights into constants whose data is supplied on loading."""
    names = []
    for value in [value for value in graph.input if value.name.startswith(WEIGHT_PREFIX)]:
        names.append(name := value.name.removeprefix(WEIGHT_PREFIX))
        constant = graph.initializer.add(
            name=value.name,
            dims=weights[name].shape,
            data_type=value.type.tensor_type.elem_type,
            data_location=onnx.TensorProto.EXTERNAL,
        )
        constant.external_data.add(key="location", value=name)
        graph.input.remove(value)
    return names
