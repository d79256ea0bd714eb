"""Prints the correct digits that each library gets on NIST's linear least-squares problems.

python asv_bench/nist.py FOLDER_OF_DAT_FILES
"""

import sys
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from sklearn import linear_model

import fastreg


def estimate(module, X, y, intercept):
    model = module.LinearRegression(fit_intercept=intercept).fit(X, y)
    return np.r_[[model.intercept_] * intercept, model.coef_]


print("| Problem | fastreg | scikit-learn | numpy | statsmodels |\n|---|--:|--:|--:|--:|")
for path in sorted(Path(sys.argv[1]).glob("*.dat")):
    lines, intercept = path.read_text().splitlines(), not path.stem.startswith("NoInt")
    certified = np.array(
        [line.split()[1] for line in lines[30:60] if line.strip()[:2].rstrip("0123456789") == "B"], float
    )
    y, X = np.split(np.loadtxt(lines[60:]), [1], axis=1)
    X, y = X if X.shape[1] > 1 else X ** np.arange(1, len(certified) + 1 - intercept), y[:, 0]
    design = sm.add_constant(X) if intercept else X
    answers = [estimate(module, X, y, intercept) for module in (fastreg, linear_model)]
    answers += [np.linalg.lstsq(design, y)[0], sm.OLS(y, design).fit().params]
    errors = [np.clip(np.abs(answer / certified - 1).max(), 1e-15, 1) for answer in answers]
    print(f"| {path.stem} | " + " | ".join(f"{abs(np.log10(error)):.1f}" for error in errors) + " |")
