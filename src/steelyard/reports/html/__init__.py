"""Reports for a browser, each one file that works offline."""

from steelyard.reports.html.judges import calibration_page, pairwise_page
from steelyard.reports.html.run import write_html

__all__ = ["calibration_page", "pairwise_page", "write_html"]
