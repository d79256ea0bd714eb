"""The summary of a fit, as text and as HTML."""

from __future__ import annotations

from html import escape
from typing import Any

import numpy as np

_HIGH_INFLATION = 10


class Report:
    """`str()` gives plain text; a notebook shows HTML."""

    def __init__(
        self, title: str, facts: list[tuple[str, str]], table: list[list[str]], notes: list[str]
    ) -> None:
        self._title, self._table, self._notes = title, table, notes
        half = (len(facts) + 1) // 2
        self._facts = [
            [*left, *right] for left, right in zip(facts[:half], [*facts[half:], ("", "")], strict=False)
        ]

    def as_text(self) -> str:
        facts, table = _aligned(self._facts, left=(0, 2)), _aligned(self._table, left=(0,))
        rule = "-" * max(map(len, facts + table))
        return "\n".join(
            [
                _printable(self._title),
                rule,
                *facts,
                rule,
                table[0],
                rule,
                *table[1:],
                rule,
                *map(_printable, self._notes),
            ]
        )

    def as_html(self) -> str:
        def row(cells: list[str], headers: Any) -> str:
            tags = ["th" if k in headers else "td" for k in range(len(cells))]
            return (
                "<tr>"
                + "".join(f"<{tag}>{_html(cell)}</{tag}>" for tag, cell in zip(tags, cells, strict=True))
                + "</tr>"
            )

        facts = "".join(row(cells, (0, 2)) for cells in self._facts)
        table = row(self._table[0], range(9)) + "".join(row(cells, (0,)) for cells in self._table[1:])
        notes = "".join(f"<p>{_html(note)}</p>" for note in self._notes)
        opening = '<table style="text-align: right; border-spacing: 1em 0.2em; margin-bottom: 1em">'
        caption = f"<caption>{_html(self._title)}</caption>"
        return f"<div>{opening}{caption}{facts}</table>{opening}{table}</table>{notes}</div>"

    __str__ = __repr__ = as_text
    _repr_html_ = as_html


def _html(text: str) -> str:
    return escape(text).replace("$", "<span>$</span>")  # a notebook would typeset $...$


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def _aligned(rows: list[list[str]], left: tuple[int, ...]) -> list[str]:
    rows = [list(map(_printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = (
        [cell.ljust(widths[k]) if k in left else cell.rjust(widths[k]) for k, cell in enumerate(row)]
        for row in rows
    )
    return ["   ".join(row).rstrip() for row in padded]


def _p(value: float) -> str:
    return "<0.0001" if value < 1e-4 else f"{value:.4f}"


def build_report(fit: Any, target: str, has_rows: bool, alpha: float) -> Report:
    facts = [
        ("Rows", f"{fit.nobs}"), ("Dropped as missing", f"{fit.dropped}"), ("Residual df", f"{fit.df_resid}"),
        ("Residual std. error", f"{fit.scale**0.5:.6g}"), ("Covariance", fit.cov_type),
        ("Log-likelihood", f"{fit.llf:.2f}"), ("AIC", f"{fit.aic:.2f}"), ("BIC", f"{fit.bic:.2f}"),
        ("R-squared", f"{fit.rsquared:.4f}"), ("Adjusted R-squared", f"{fit.rsquared_adj:.4f}"),
        ("F statistic", f"{fit.fvalue:.5g}"), ("p (F)", _p(fit.f_pvalue)),
        ("Condition number", f"{fit.condition_number:.3g}"),
    ]  # fmt: skip
    if has_rows:
        facts += [
            ("p (normal residuals)", _p(fit.jarque_bera().pvalue)),
            ("p (equal variance)", _p(fit.breusch_pagan().pvalue)),
        ]
    letter = "t" if fit.cov_type == "nonrobust" else "z"
    table = [["", "coef", "std err", letter, f"P>|{letter}|", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]]
    for name, coef, error, t, p, limits in zip(
        fit.names, fit.params, fit.bse, fit.tvalues, fit.pvalues, np.asarray(fit.conf_int(alpha)), strict=True
    ):
        table.append(
            [
                name,
                f"{coef:.6g}",
                f"{error:.4g}",
                f"{t:.2f}" if abs(t) < 1e6 else f"{t:.3g}",
                _p(p),
                *(f"{v:.5g}" for v in limits),
            ]
        )
    notes, inflation = [], np.asarray(fit.vif)
    if fit.collinear:
        notes.append(f"Collinear, so their separate coefficients mean nothing: {', '.join(fit.collinear)}.")
    slopes = fit.names[len(fit.names) - len(inflation) :]
    if inflated := [
        name for name, vif in zip(slopes, inflation, strict=True) if _HIGH_INFLATION < vif < np.inf
    ]:
        notes.append(f"Variance inflation above {_HIGH_INFLATION}: {', '.join(inflated)}.")
    return Report(f"Least squares fit of {target}", facts, table, notes)
