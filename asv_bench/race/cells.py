"""One comparison, its data, and how an answer is judged."""

from importlib import import_module
from typing import NamedTuple

import numpy as np
from benchmarks import common

PENALISED = ("Lasso", "ElasticNet", "lasso_path", "enet_path", "LassoCV", "ElasticNetCV")
MANY = ("fit_batch", "fit_groups", "fit_rolling")
SPARSE = ("CSR", "CSC")


class Cell(NamedTuple):
    task: str
    shape: object  # rows and columns, or a name from common.py
    twist: str = ""  # how the data is held, or one option
    rho: float = 0.5  # the correlation of neighbouring columns
    alphas: int = 1
    depth: float = 0.01  # the smallest alpha over the largest useful one
    size: int = 0  # rows in a window or a group; entries in a sparse row

    @property
    def l1_ratio(self):
        return 0.3 if self.task.lower().startswith("e") else 1.0

    def __str__(self):
        notes = [
            self.twist,
            "" if self.twist in SPARSE else f"rho {self.rho}",
            f"size {self.size}" * bool(self.size),
        ]
        notes += [
            f"{self.alphas} alphas" * (self.alphas > 1),
            f"depth {self.depth}" * (self.task in PENALISED),
        ]
        shape = self.shape if isinstance(self.shape, str) else "{:,} x {:,}".format(*self.shape)
        return ", ".join([f"{self.task} {shape}", *filter(None, notes)])


class Data:
    def __init__(self, cell):
        rng, self.cell = np.random.default_rng(0), cell
        if isinstance(cell.shape, str):
            X, y = common.problem(cell.shape)
        else:
            if cell.twist in SPARSE:
                X = common.documents(rng, *cell.shape, cell.size).asformat(cell.twist.lower())
            else:
                X = common.correlated(rng, *cell.shape, cell.rho)
                X = np.asarray(
                    X, "f4" if cell.twist == "float32" else "f8", "F" if cell.twist == "F" else "C"
                )
                X = X.repeat(2, axis=1)[:, ::2] if cell.twist == "strided" else X
            targets = [
                common.target(rng, X).astype(X.dtype) for _ in range(12 if cell.twist == "targets" else 1)
            ]
            y = np.column_stack(targets) if len(targets) > 1 else targets[0]
        self.X, self.y, n = X, y, len(y)
        self.weights = rng.uniform(0.2, 1.8, n) if cell.twist == "weights" else None
        self.groups = rng.permutation(n) % (n // cell.size) if cell.task == "fit_groups" else None
        if cell.task in PENALISED:
            self.alphas = self._alphas()

    def scale(self):
        return self.X.std(axis=0) if self.cell.twist == "standardize" else 1.0

    def _alphas(self):
        cell, y = self.cell, self.y.reshape(len(self.y), -1)[:, 0].astype(float)
        if isinstance(cell.shape, str):
            return common.alphas(cell.shape, cell.alphas)
        largest = np.abs(self.X.T @ (y - y.mean()) / self.scale()).max() / len(y) / cell.l1_ratio
        return largest * np.geomspace(cell.depth, 1, cell.alphas)[::-1]

    def held(self):
        """X as its user holds it."""
        if self.cell.twist not in ("pandas", "polars"):
            return self.X
        return import_module(self.cell.twist).DataFrame(
            {f"x{j}": column for j, column in enumerate(self.X.T)}
        )

    def judged(self, answer):
        """What is compared: the answer, or the objective at each of its columns of coefficients."""
        cell, answer = self.cell, np.asarray(answer, float)
        if cell.task not in PENALISED or cell.task.endswith("CV"):
            return answer
        coefs = answer.reshape(self.X.shape[1], -1)
        residuals = self.y.reshape(len(self.y), -1) - self.X @ coefs
        residuals -= np.average(residuals, axis=0, weights=self.weights)
        sizes = np.abs(coefs.T * self.scale())
        penalty = (cell.l1_ratio * sizes + (1 - cell.l1_ratio) / 2 * sizes**2).sum(axis=1)
        return np.average(residuals**2, axis=0, weights=self.weights) / 2 + self.alphas * penalty

    def agree(self, got, want):
        task = self.cell.task
        if task == "SGDRegressor":  # both run five epochs, and a peer's error is not held against it
            return True
        if task in PENALISED:
            return (np.abs(got / want - 1) <= 1e-3 if task.endswith("CV") else got <= want * (1 + 1e-6)).all()
        return (
            np.abs(got - want).max() <= (1e-4 if self.cell.twist == "float32" else 1e-8) * np.abs(want).max()
        )
