"""`report.html`: a finished run on one page that needs no other file."""

from lrmt_jax.report.attention import attention_html
from lrmt_jax.report.page import embedded, write_report

__all__ = ["attention_html", "embedded", "write_report"]
