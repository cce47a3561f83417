"""The pages' templates, which escape all text."""

from jinja2 import Environment, PackageLoader

template = Environment(loader=PackageLoader("lrmt_jax.report", ""), autoescape=True).get_template
