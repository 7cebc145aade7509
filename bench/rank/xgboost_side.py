"""Times XGBoost's hist on x.f32 and y.f32 in a folder, and leaves there a model with missing values and its predictions."""
import json
import sys
import time
from pathlib import Path

import numpy as np
import xgboost

folder, columns, trees, threads = Path(sys.argv[1]), *map(int, sys.argv[2:])
x, y = np.fromfile(folder / "x.f32", np.float32).reshape(-1, columns), np.fromfile(folder / "y.f32", np.float32)
settings = dict(objective="binary:logistic", tree_method="hist", max_depth=6, eta=0.1, nthread=threads)
start = time.perf_counter()
model = xgboost.train(settings, xgboost.QuantileDMatrix(x, y, nthread=threads), trees)
seconds = time.perf_counter() - start
model.save_model(folder / "model.json")
model.inplace_predict(x).tofile(folder / "scores.f32")
print(json.dumps(seconds))
