"""Puts the dbt package into a test's project."""

import shutil
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


def install_package(directory):
    """What `dbt deps` leaves behind, without the seconds that it takes."""
    installed = directory / "dbt_packages" / "grounded"
    for folder in ("macros", "models", "data_tests"):
        shutil.copytree(REPOSITORY / folder, installed / folder)
    shutil.copy(REPOSITORY / "dbt_project.yml", installed)
