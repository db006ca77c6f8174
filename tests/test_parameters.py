import re

import pytest
import yaml

from mtaw.errors import UserError
from mtaw.overrides import parse_overrides
from mtaw.parameters import Parameters, parameter_keys, parse_parameters
from tests.helpers import CHECKOUT


def parse(*options):
    return parse_parameters(parse_overrides(options))


def test_both_separators_and_repeated_options_work():
    parameters = parse("loss.gamma:1, training.epochs=3", "loss.gamma:6,training.patience:4,")
    assert parameters.loss.gamma == 6
    assert (parameters.training.epochs, parameters.training.patience) == (3, 4)


@pytest.mark.parametrize(
    "path", ["s3://b/day=1", "10:30", "007", "1e3", "no", "a,b.csv", r"C:\log.csv", "${x}.csv"]
)
def test_text_reaches_a_parameter_unchanged(project, path):
    with project.session(f"data.path:{path},loss.gamma:6", env="tmall") as session:
        parameters = session.load_context().params
    assert (parameters["data"].path, parameters["loss"].gamma) == (path, 6)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("loss.gama:6", "Unknown parameter loss.gama. Did you mean loss.gamma?"),
        ("los.gamma:6", "Unknown parameter los.gamma. Did you mean loss.gamma?"),
        ("gamma:6", "Did you mean loss.gamma?"),
        ("model.epochs:6", "Did you mean training.epochs?"),
        ("data.columns.sesion:x", "Did you mean data.columns.session?"),
        ("loss.gamma:-1", "loss.gamma: Input should be greater than or equal to 0"),
        ("loss.gamma:nan", "loss.gamma: Input should be a finite number"),
        ("training.epochs:0", "training.epochs: Input should be greater than or equal to 1"),
        ("training.device:gpu", "'auto', 'cpu' or 'cuda'"),
        ("model.name:mtav", "Choose from mtaw"),
        ("run.name:../x", "run.name may hold only"),
        ("loss:6", "Set one of loss.gamma"),
        ("loss.gamma", "key:value"),
    ],
)
def test_a_bad_parameter_is_explained(option, message):
    with pytest.raises(UserError, match=re.escape(message)):
        parse(option)


@pytest.mark.parametrize(("env", "gamma"), [("tmall", 2), ("retailrocket", 6)])
def test_a_benchmark_sets_the_papers_gamma(project, env, gamma):
    with project.session(env=env) as session:
        assert session.load_context().params["loss"].gamma == gamma


def test_the_base_configuration_states_the_cores_defaults():
    base = yaml.safe_load((CHECKOUT / "conf" / "base" / "parameters.yml").read_text("utf-8"))
    assert parse_parameters(base) == Parameters()


def test_every_parameter_is_documented():
    page = (CHECKOUT / "docs" / "parameters.md").read_text("utf-8")
    assert [key for key in parameter_keys() if f"`{key}`" not in page] == []
