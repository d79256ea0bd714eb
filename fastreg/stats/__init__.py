"""Statistics of a fit: inference, diagnostics, formulas, metrics and summaries."""
