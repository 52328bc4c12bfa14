"""Run the main job as a user would, in an environment with only plainfit and pandas.

Run it from an empty folder: it writes a report and a model there.
"""

import importlib.util
import math
import subprocess
import sys
from pathlib import Path

import pandas as pd

import plainfit

for absent in ("pyarrow", "dask", "sklearn", "flask"):
    assert importlib.util.find_spec(absent) is None, f"{absent} is installed"
assert Path(plainfit.__file__).is_relative_to(sys.prefix), "plainfit is not the installed copy"

command = Path(sys.executable).with_name("plainfit")
printed = subprocess.run([command, "demo"], capture_output=True, check=True).stdout.decode()
assert "Fitted to 2,930 rows" in printed
assert "<svg" in Path("plainfit-demo.html").read_text(encoding="utf-8")

ames = pd.DataFrame(plainfit.example("ames").to_dict(as_series=False))
ames = ames.astype({"bedrooms": "Int64", "pool": "category"})
# R's lm gives this slope.
slope = plainfit.fit("price ~ bedrooms + area", ames).coef["bedrooms"]
assert math.isclose(slope, -29149.10966, rel_tol=1e-9)

model = plainfit.fit("price ~ bedrooms + area + pool + neighborhood", ames)
model.save("model.json")
assert plainfit.load("model.json").predict(ames).equals(model.predict(ames))

found = plainfit.auto("price ~ area + quality + neighborhood", ames.head(400))
found.report("found.html", case={"area": 1500, "quality": 6, "neighborhood": "NAmes"})
assert found.score().r2 > 0.7
# By Frisch, Waugh and Lovell, absorbing a category leaves the slopes as they are.
within = plainfit.fit("price ~ bedrooms + area + pool | neighborhood", ames)
assert math.isclose(within.coef["area"], model.coef["area"], rel_tol=1e-9)
print("The installed package fits, searches, reports, saves and predicts.")
