"""Kedro's project settings."""

import warnings

from mtaw.project.context import ProjectContext
from mtaw.project.hooks import RunHooks

# Kedro 1.7 calls functions that omegaconf 2.4 deprecates; users can do nothing about it.
warnings.filterwarnings("ignore", message=r"register_new_resolver\(\) is deprecated")

CONTEXT_CLASS = ProjectContext
HOOKS = (RunHooks(),)
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry",)
CONFIG_LOADER_ARGS = {
    "base_env": "base",
    "default_run_env": "local",
    # An environment lists only the keys that it changes.
    "merge_strategy": {"parameters": "soft"},
}
