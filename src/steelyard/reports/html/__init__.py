"""Reports for a browser, each one file that works offline."""

from steelyard.reports.html.run import write_html

__all__ = ["write_html"]
