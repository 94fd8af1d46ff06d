"""Measures how easily a classifier can be copied through its API.

>>> report = mimetry.audit(model, frame, method="active", budget=200, seeds=3)  # doctest: +SKIP
>>> report.to_frame()  # doctest: +SKIP
"""

from ._audit import audit
from ._marked import MarkedClassifier, MarkedRegressor
from ._native import VERSION as __version__
from ._report import Comparison, Copy, Report, compare, load_report
from ._watermark import Protection, Verification, protect, verify

__all__ = [
    "Comparison",
    "Copy",
    "MarkedClassifier",
    "MarkedRegressor",
    "Protection",
    "Report",
    "Verification",
    "__version__",
    "audit",
    "compare",
    "load_report",
    "protect",
    "verify",
]
