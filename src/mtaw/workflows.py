"""`mtaw.train` and `Recommender.evaluate`: the pipelines' own nodes in turn, without Kedro."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from omegaconf import OmegaConf

from mtaw.config import CONF
from mtaw.data.account import explain
from mtaw.data.engines.engine import running_on
from mtaw.data.preparation.augmentation import augment_prefixes
from mtaw.data.preparation.context import contexts
from mtaw.data.reading.frames import log_location
from mtaw.data.reading.source import source_digest
from mtaw.data.table import Table
from mtaw.errors import UserError
from mtaw.evaluation.report import console_summary
from mtaw.files import atomic_write, require_replaceable
from mtaw.models.registry import contenders
from mtaw.pipelines.delivery import nodes as delivery
from mtaw.pipelines.evaluate import nodes as saved_model
from mtaw.pipelines.evaluation import nodes as evaluation
from mtaw.pipelines.ingestion import nodes as ingestion
from mtaw.pipelines.sessions import nodes as sessions
from mtaw.pipelines.training import nodes as training
from mtaw.project.inheritance import inherit
from mtaw.project.model_settings import with_model_settings
from mtaw.project.parameters import Parameters, parse_parameters
from mtaw.serving.recommender import Recommender

logger = logging.getLogger(__name__)

Json = dict[str, Any]
Location = str | PathLike[str]


def train(
    events: Any,
    catalogue: Any = None,
    params: Mapping[str, Any] | None = None,
    *,
    report: Location | None = None,
    progress: bool = True,
) -> Recommender:
    """Train, test and deliver a model, as `kedro run` does. Nothing is kept until you `save` it.

    `events`, and the product table `catalogue`, are each a path or a table of pandas, Polars or
    Arrow. `params` has keys of docs/parameters.md, such as `{"loss.gamma": 6}`. `report` names an
    HTML file to write. The result's `metrics` are those of `metrics.json`.
    """
    if isinstance(catalogue, Mapping) and params is None:
        raise UserError(
            "The second argument is the product table. Give parameters as params={...}."
        )
    with _working(events, catalogue, params, progress) as (given, folder):
        given = with_model_settings(given, contenders(given.model["name"]))
        source, log, reading = _read(given, folder)
        table, first_table, of_table = ingestion.read_products("", source, log, reading, given.data)
        clicks, items, extraction = _stored(sessions.group_events(log, given.sessions))
        split, vocabulary, filtering = _stored(
            sessions.split_sessions(clicks, items, given.sessions)
        )
        rows = explain(log, reading, extraction, filtering)
        older, latest, test = augment_prefixes(clicks, items, split, vocabulary, given.prefixes)
        context, test_context = _stored(contexts(log, clicks, split))
        test_data = test, test_context, vocabulary, first_table

        recipes = given.recipes
        selected, histories, verdicts = training.select_models(
            older,
            latest,
            context,
            vocabulary,
            first_table,
            folder / "selection",
            given.model,
            recipes,
        )
        learnt = training.join_train_and_validation(older, latest, vocabulary)
        models = training.refit_models(
            selected,
            histories,
            verdicts,
            older,
            learnt,
            vocabulary,
            first_table,
            folder / "final",
            recipes,
            given.loss.gamma,
        )
        model, choice = training.deliver_best(models, verdicts, recipes)

        baselines = training.fit_baselines(learnt, vocabulary)
        _, by_target, results = evaluation.rank_catalogue(
            *test_data, learnt, models, choice, given.training, *baselines
        )
        data = evaluation.describe_data(source, older, latest, test, vocabulary, split)
        metrics = evaluation.measure(results, by_target, data, histories, choice)
        _tell(metrics, given, rows, of_table, report, curves=evaluation.plot_learning(histories))

        examples, all_items = delivery.add_test_period(
            clicks, items, learnt, vocabulary, metrics, given.sessions, given.prefixes
        )
        model = delivery.learn_test_period(
            model, *test_data, examples, all_items, table, metrics, folder / "delivery", recipes
        )
        packed = delivery.pack_model_folder(
            model,
            all_items,
            examples,
            table,
            log,
            clicks,
            split,
            reading,
            choice,
            metrics,
            vars(given),
            "",
        )
        recommender = Recommender.in_scratch_folder(packed.save)
    recommender.metrics = metrics
    return recommender


def evaluate(
    recommender: Recommender,
    events: Any,
    k: int,
    params: Mapping[str, Any] | None,
    report: Location | None,
    progress: bool,
) -> Json:
    if isinstance(params, Mapping | None):
        params = {"evaluate.k": k, **(params or {}), "evaluate.model": str(recommender.folder.path)}
    with _working(events, None, params, progress) as (given, folder):
        saved = recommender.manifest.get("preparation", {})
        given = inherit(given, saved, _nested(params), strict=False)
        source, log, reading = _read(given, folder)
        clicks, items, extraction = _stored(sessions.group_events(log, given.sessions))
        split, vocabulary, test, filtering = _stored(
            saved_model.select_examples(
                clicks, items, given.sessions, given.prefixes, given.evaluate
            )
        )
        _, table, of_table = ingestion.read_products(
            "", source, log, reading, given.data, recommender.catalogue
        )
        context = saved_model.gather_context(log, clicks, split).materialize()
        _, by_target, results = saved_model.rank_with_saved_model(
            test, context, vocabulary, table, given.evaluate, given.training
        )
        metrics = saved_model.measure(by_target, results, source, log, split, test, given.evaluate)
        _tell(metrics, given, explain(log, reading, extraction, filtering), of_table, report)
    return metrics


@contextmanager
def _working(
    events: Any, catalogue: Any, params: Mapping[str, Any] | None, progress: bool
) -> Iterator[tuple[Parameters, Path]]:
    """The checked parameters with the log as `data.path`, and a scratch folder."""
    if not isinstance(params, Mapping | None):
        raise UserError(f'params must be a dict, such as {{"loss.gamma": 6}}, not {params!r:.80}.')
    defaults: Any = OmegaConf.merge(*map(OmegaConf.load, sorted(CONF.glob("base/parameters*.yml"))))
    given = parse_parameters(_nested(params or {}, OmegaConf.to_container(defaults)))
    with TemporaryDirectory(prefix="mtaw-") as name, _showing(progress):
        data = replace(given.data, path=log_location(events, Path(name, "table")))
        if catalogue is not None:
            data = replace(
                data, catalogue=log_location(catalogue, Path(name, "products"), "catalogue")
            )
        source_digest(data)  # checks that the files are there
        with running_on(given.engine, Path(name, "scratch")):
            yield replace(given, data=data), Path(name)


def _nested(params: Mapping[str, Any], into: Any = None) -> Json:
    """
    >>> _nested({"loss.gamma": 6, "model": {"name": Path}}, {"loss": {"samples": 9}})
    {'loss': {'samples': 9, 'gamma': 6}, 'model': {'name': 'pathlib:Path'}}
    """
    nested = dict(into) if isinstance(into, Mapping) else {}
    for key, value in params.items():
        name, _, rest = (key, "", "") if ":" in key else key.partition(".")
        if rest or isinstance(value, Mapping):
            value = _nested({rest: value} if rest else value, nested.get(name))
        elif isinstance(value, type):
            value = f"{value.__module__}:{value.__qualname__}"
        nested[name] = fspath(value) if isinstance(value, PathLike) else value
    return nested


def _read(given: Parameters, folder: Path) -> tuple[Json, Table, Json]:
    source = ingestion.locate_clicks("", folder, given.data)
    log, account = _stored(ingestion.read_events(source, given.data))
    return source, log, account


def _stored(outputs: tuple[Any, ...]) -> Any:
    """Compute a node's lazy tables once, as the catalog would."""
    return [o.materialize() if isinstance(o, Table) and not o.scratch_file else o for o in outputs]


def _tell(
    metrics: Json,
    given: Parameters,
    rows: Json,
    products: Json,
    report: Location | None,
    **charts: Any,
) -> None:
    if report:
        charts["comparison"] = evaluation.plot_model_comparison(metrics)
        page = evaluation.write_report(metrics, vars(given), rows, products, **charts)
        require_replaceable(path := Path(report).expanduser())
        with atomic_write(path) as scratch:
            scratch.write_text(page, encoding="utf-8")
    logger.info("%s", console_summary(metrics, report))


@contextmanager
def _showing(progress: bool) -> Iterator[None]:
    """Print the log's messages, unless the caller's own logging does so already."""
    ours, handler = logging.getLogger("mtaw"), logging.StreamHandler()
    level = ours.level
    ours.setLevel(logging.INFO if progress else logging.WARNING)
    if not ours.hasHandlers():
        ours.addHandler(handler)
    try:
        yield
    finally:
        ours.setLevel(level)
        ours.removeHandler(handler)
