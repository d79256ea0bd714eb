"""A hand-written gradient-descent loop, and the line that replaces it."""

import numpy as np

from fastreg import gradient_descent

rng = np.random.default_rng(0)
X = np.column_stack([np.ones(200), rng.standard_normal(200)])
y = X @ [4, 3] + rng.standard_normal(200)

theta = np.zeros(2)
for _ in range(500):
    gradient = sum((row @ theta - target) * row for row, target in zip(X, y, strict=True))
    theta = theta - 0.05 * gradient / len(y)

print("by hand", theta)
print("fastreg", gradient_descent(X, y, iters=500, alpha=0.05))
