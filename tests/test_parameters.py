import json
import re
from dataclasses import astuple

import pytest
import yaml

from mtaw.errors import UserError
from mtaw.models.registry import contenders
from mtaw.project.model_settings import with_model_settings
from mtaw.project.overrides import parse_overrides, with_file
from mtaw.project.parameters import parameter_keys, parse_parameters
from tests.helpers import (
    CHECKOUT,
    STORED_FOLDER,
    shipped_recipes,
)


def parse(*options):
    parameters = parse_parameters(parse_overrides(options))
    return with_model_settings(parameters, contenders(parameters.model["name"]))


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
        ("experiments.models:[mtaw,gru]", "experiments.models: there is no model 'gru'"),
        ("experiments.seeds:[]", "at least one value"),
        ("experiments.seeds:[-1]", "experiments.seeds: training.seed: Input should be greater"),
        ("experiments.gammas:[2,99]", "experiments.gammas: loss.gamma: Input should be less"),
        ("recipes.gru.loss.gamma:1", "recipes: there is no model 'gru'"),
        ("recipes.narm.gamma:1", "Did you mean recipes.narm.loss.gamma?"),
        ("tuning.spaces.narm.model.layer:[1]", "Did you mean tuning.spaces.narm.model.layers?"),
        ("tuning.spaces.narm.model.layers:[0]", "tuning.spaces.narm.model.layers: Input"),
        ("tuning.spaces.narm.sessions.min_clicks:[3]", "cannot be searched"),
        ("model.name:mtaw,model.layers:4", "model.layers is not read by mtaw, but only by gru4rec"),
        ("model.name:popular,model.window:4", "model.window is not read by popular"),
        ("recipes.narm.model.scale:4", "recipes.narm.model.scale is not read by narm"),
        ("tuning.spaces.narm.model.scale:[4]", "model.scale is not read by narm"),
        ("loss.self_supervision:0.1", "is not read by mtaw or mtaw_plus"),
        ("model.dimension:1", "model.dimension: Input should be greater than or equal to 2"),
        ("model.scale:nan", "model.scale: Input should be"),
        ("model:narm", "Set one of model.name"),
        ("training.precision:int16", "'auto', 'float32' or 'bfloat16'"),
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
    assert parse_parameters(base) == parse_parameters({})


def test_a_model_has_its_own_recipe_and_what_the_user_gives_wins(project):
    def settings(*overrides):
        with project.session(*overrides, env="retailrocket") as session:
            parameters = session.load_context().parameters
        return parameters.loss.gamma, parameters.recipes["mtaw"].loss.gamma

    assert settings("model.name:narm") == (0, 6)
    assert settings("model.name:narm,recipes.narm.loss.gamma:4") == (4, 6)
    assert settings("model.name:narm,recipes.narm.loss.gamma:4,loss.gamma:2") == (2, 2)


@pytest.mark.parametrize(("env", "gamma"), [("tmall", 2), ("retailrocket", 6)])
def test_the_papers_preset_has_its_settings_and_none_of_our_aids(env, gamma):
    recipe = shipped_recipes(env)["mtaw_paper"]
    training = recipe.training
    assert (recipe.model["dimension"], recipe.loss.gamma, recipe.loss.softmax) == (
        100,
        gamma,
        "exact",
    )
    assert (training.learning_rate, training.batch_size, training.epochs) == (0.001, 100, 50)
    assert not any([training.averaged_epochs, training.recency, training.encoder_learning_rate])
    assert not any([recipe.model["item_dropout"], recipe.model["input_residual"]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_parameters_file_is_read_as_saved_and_params_win_over_it(tmp_path, encoding):
    def read(text):
        (tmp_path / "my.yml").write_text(text, encoding)
        with (tmp_path / "my.yml").open("rb") as file:
            return parse_parameters(with_file(file, parse_overrides(["loss.samples:9"])))

    parameters = read("run: {name: café}\r\nloss: {gamma: 1e-1, samples: 5}")
    assert (parameters.run.name, parameters.loss.gamma, parameters.loss.samples) == ("café", 0.1, 9)
    for text in ("", "[1]", "loss: [1]"):
        with pytest.raises(UserError, match=r"my\.yml"):
            read(text)


def test_the_studys_lists_need_no_brackets():
    study = parse("experiments.models:mtaw,narm,experiments.seeds:3,experiments.gammas:null")
    assert astuple(study.experiments)[:4] == (("mtaw", "narm"), (3,), 1, ())


def test_every_parameter_is_documented():
    page = (CHECKOUT / "docs" / "parameters.md").read_text("utf-8")
    assert [key for key in parameter_keys() if f"`{key}`" not in page] == []


def test_a_setting_goes_to_the_chosen_models_that_read_it():
    recipes = parse("model.candidates:30,model.scale:9").recipes
    assert (recipes["mtaw_plus"].model["candidates"], recipes["mtaw"].model["scale"]) == (30, 9)
    assert "candidates" not in recipes["mtaw"].model


@pytest.mark.parametrize("pipeline", ["__default__", "sessions", "tuning", "experiments"])
def test_a_setting_that_no_chosen_model_reads_stops_a_run_before_any_work(project, pipeline):
    with pytest.raises(UserError, match=r"model\.layers is not read by mtaw"):
        project.run("model.layers:4,experiments.models:mtaw", pipeline_names=[pipeline])
    assert not (project.folder / "data").exists()


def test_a_file_that_tuning_wrote_with_all_models_settings_still_works():
    settings = json.loads((STORED_FOLDER / "manifest.json").read_text())["settings"]
    name = settings["model"].pop("name")
    parameters = parse_parameters({"model": {"name": name}, "recipes": {name: settings}})
    assert with_model_settings(parameters, [name]).model["dimension"] == 8
