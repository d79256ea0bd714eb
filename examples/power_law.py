"""A power law becomes a line once both sides are in logarithms."""

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastreg

rng = np.random.default_rng(0)
animals = pd.DataFrame({"body": 10 ** rng.uniform(-2, 4, 60)})
animals["brain"] = 9 * animals["body"] ** 0.75 * rng.lognormal(0, 0.5, 60)

for formula in "brain ~ body", "log(brain) ~ log(body)":
    fit = fastreg.ols(formula, animals)
    print(
        f"{formula:24} slope {fit.params.iloc[1]:.3f}  R² {fit.rsquared:.3f}  p(normal) {fit.jarque_bera().pvalue:.3f}"
    )

line = make_pipeline(FunctionTransformer(np.log), fastreg.LinearRegression())
model = TransformedTargetRegressor(line, func=np.log, inverse_func=np.exp).fit(
    animals[["body"]], animals["brain"]
)
print(f"a body of 100 kg has a brain of about {model.predict(pd.DataFrame({'body': [100]}))[0]:.0f} g")
