"""A wheel gets a copy of conf/, for `mtaw run`. pyproject.toml has everything else."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithConfiguration(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            copy = Path(self.build_lib, "mtaw", "conf")
            shutil.rmtree(copy, ignore_errors=True)
            # conf/local may hold passwords. Kedro needs the folder, though.
            shutil.copytree("conf", copy, ignore=shutil.ignore_patterns("local", "credentials*"))
            (copy / "local").mkdir()
            (copy / "local" / ".gitkeep").touch()


setup(cmdclass={"build_py": BuildWithConfiguration})
