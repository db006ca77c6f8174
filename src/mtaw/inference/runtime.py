"""Run a model's exported stages in ONNX Runtime, without torch."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np
import onnxruntime

from mtaw.arrays import Arrays
from mtaw.data.products import Products
from mtaw.inference.placing import scored_items
from mtaw.inference.scorer import ROWS_PER_LOOKUP, Scorer

if TYPE_CHECKING:
    from mtaw.inference.neighbours import NeighbourSearch

Graphs = dict[str, bytes]  # by stage; they name the model's weights, but do not hold them

WEIGHT_PREFIX = "model."
SCORES_PER_BATCH = 2**23
LEAST_ITEMS_FOR_TWO_THREADS = 15_000  # with fewer, waking the second costs more than it saves

onnxruntime.disable_telemetry_events()  # in case it was imported before mtaw


class ExportedStage:
    def __init__(self, graph: bytes, weights: Arrays, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # An idle thread must sleep, and leave its core to other requests.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        # The session points into these arrays, so they must live as long as it does.
        self._weights = {
            WEIGHT_PREFIX + name: onnxruntime.OrtValue.ortvalue_from_numpy(values)
            for name, values in weights.items()
        }
        options.add_external_initializers(list(self._weights), list(self._weights.values()))
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    def __call__(self, inputs: dict[str, Any]) -> list[np.ndarray]:
        return self._session.run(self._outputs, {name: inputs[name] for name in self._inputs})


def exported_scorer(
    graphs: Graphs,
    arrays: Arrays,  # the model's weights, once its products are placed
    description: dict[str, Any],
    products: Products | None = None,
    search: "NeighbourSearch | None" = None,
) -> Scorer:
    stages: dict[str, Any] = {}
    item_count = scored_items(arrays)
    # ONNX Runtime does not read this limit itself, as torch and FAISS do.
    most_threads = 1 if os.environ.get("OMP_NUM_THREADS") == "1" else 2
    for stage in graphs.keys() - ({"retrieve"} if search else {"encode", "rescore"}):
        graph, weights = (
            graphs[stage],
            {name: arrays[name] for name in description["export"][stage]},
        )
        graph = graph if item_count == description["item_count"] else _resized(graph, weights)
        is_long = stage == "retrieve" and item_count >= LEAST_ITEMS_FOR_TWO_THREADS
        stages[stage] = ExportedStage(graph, weights, threads=most_threads if is_long else 1)
    size = (
        ROWS_PER_LOOKUP if search else min(max(SCORES_PER_BATCH // item_count, 8), ROWS_PER_LOOKUP)
    )
    return Scorer(stages, arrays, description, products, size, threaded=True, search=search)


def _resized(graph: bytes, weights: Arrays) -> bytes:
    """For weights with more items than those that it was exported with."""
    import onnx

    model = onnx.load_from_string(graph)
    for constant in model.graph.initializer:
        if (name := constant.name.removeprefix(WEIGHT_PREFIX)) in weights:
            constant.dims[:] = weights[name].shape
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return model.SerializeToString()
