"""What all of the HTML pages share. Their style and their common script are in `assets`."""

from pathlib import Path
from typing import Any

SHARED_ASSETS = Path(__file__).with_name("assets")


def template(package: str, name: str, **filters: Any) -> Any:
    """A Jinja template among a package's assets, which may include the shared ones.

    Whatever it is given is escaped.
    """
    from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PackageLoader, StrictUndefined

    loader = ChoiceLoader([PackageLoader(package, "assets"), FileSystemLoader(SHARED_ASSETS)])
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {"count": "{:,}".format, **filters}
    return templates.get_template(name)
