"""matplotlib pictures of data, fits and paths. Each takes `ax`, or makes a figure, and returns its axes."""

from .data import features, fitted_line, qq, residual_histogram, residuals
from .descent import loss_contours, loss_curve, loss_surface
from .paths import coefficient_path, cv_curve, rolling_coefficients

__all__ = [
    "coefficient_path", "cv_curve", "features", "fitted_line", "loss_contours", "loss_curve", "loss_surface", "qq",
    "residual_histogram", "residuals", "rolling_coefficients",
]  # fmt: skip
