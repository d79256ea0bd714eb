"""A price model with a category, checked on held-out rows."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import fastreg

rng = np.random.default_rng(0)
cars = pd.DataFrame(
    {"mileage": rng.uniform(1e4, 15e4, 600), "trim": rng.choice(["base", "sport", "luxury"], 600)}
)
premium = cars["trim"].map({"base": 0, "sport": 1500, "luxury": 4000})
cars["price"] = 17_000 - 0.05 * cars["mileage"] + premium + rng.normal(0, 900, 600)
train, test = train_test_split(cars, random_state=0)

fit = fastreg.ols("price ~ mileage + trim", train)
print(fit.summary())

fitted, lower, upper = fit.predict(test, interval="prediction")
print(f"held-out mean absolute error {fastreg.evaluate(test['price'], fitted).mae:.0f}")
print(f"{test['price'].between(lower, upper).mean():.0%} of held-out prices fall in their 95% intervals")
