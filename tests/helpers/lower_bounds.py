"""Print the oldest release that pyproject.toml allows of each dependency, for pip."""

import tomllib

from helpers.locations import ROOT

project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["models"]:
    print(requirement.partition(",")[0].replace(">=", "=="))
