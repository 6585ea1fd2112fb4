"""The templates, styles and scripts of the HTML pages. Users' text enters them only escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from orchestrator.render import latex, markdown


def render_page(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("orchestrator", "render/pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.globals["copies"] = {"LaTeX": latex.render, "Markdown": markdown.render}
    return environment.get_template(template).render(values) + "\n"
