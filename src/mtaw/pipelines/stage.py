from collections.abc import Iterable

from kedro.pipeline import Node, Pipeline


def stage(name: str, nodes: Iterable[Node]) -> Pipeline:
    """One box in `kedro viz`, which `--tags` or `--namespaces` can select by this name."""
    return Pipeline(nodes, tags=name, namespace=name, prefix_datasets_with_namespace=False)
