"""Writes the repository's address, from pyproject.toml, into each notebook's link and install cell."""

import re
import tomllib
from pathlib import Path

FOLDER = Path(__file__).parent


def with_address(notebook: str) -> str:
    project = tomllib.loads((FOLDER.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    address = project["urls"]["Repository"]
    notebook = re.sub(r'(?<=REPOSITORY = \\")[^\\]+', address, notebook)
    return re.sub(r"(?<=google\.com/github/).+?(?=/blob/)", address.removeprefix("https://github.com/"), notebook)


if __name__ == "__main__":
    for path in FOLDER.glob("*.ipynb"):
        path.write_text(with_address(path.read_text(encoding="utf-8")), encoding="utf-8")
