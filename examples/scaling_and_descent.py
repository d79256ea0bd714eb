"""Scaled columns make the loss round, so plain descent needs far fewer steps. Writes descent.png."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.preprocessing import StandardScaler

import fastreg

rng = np.random.default_rng(0)
x = rng.uniform(2, 8, (100, 1))
y = 20 + 5 * x[:, 0] + rng.standard_normal(100)

figure, panels = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, name, column in zip(panels, ("raw", "scaled"), (x, StandardScaler().fit_transform(x)), strict=True):
    X = np.column_stack([np.ones(100), column])
    step = 0.5 / np.linalg.eigvalsh(X.T @ X)[-1]
    _, history = fastreg.lms_regression(X, y, [0, 0], step=step, return_history=True)
    print(f"{name}: {len(history.losses) - 1} steps")
    fastreg.plot.loss_contours(X, y, history, ax=ax).set_title(name)
figure.savefig("descent.png")
