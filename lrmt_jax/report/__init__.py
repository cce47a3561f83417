"""`report.html`: one self-contained page on a finished run."""

from lrmt_jax.report.page import write_report

__all__ = ["write_report"]
