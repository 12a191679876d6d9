"""Fills an HTML template. Whatever is not marked as markup is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from vkbench.reporting.text import printable


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("vkbench.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    return environment.get_template(template).render(values)
