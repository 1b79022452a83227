"""The judge keeps noticing a small error where its bounds are widest.

`benchmarks/sensitivity.py` measures every operation. This samples the rows that have a bound of
their own. A floor leaves room for other cases, should a strategy change.
"""

import runpy
from dataclasses import replace
from pathlib import Path

import pytest

from torchconform.reference.core.dtypes import bfloat16, float32
from torchconform.registry import built_in
from torchconform.reports.results import Selection

measure = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/sensitivity.py"))["measure"]

#: The least shares of spoilt results and of spoilt gradients that are noticed.
FLOORS = {
    ("backward", bfloat16, "cpu"): {"gradient": 0.1},
    ("batch_norm", bfloat16, "cpu"): {"result": 0.8, "gradient": 0.4},
    ("conv2d", bfloat16, "cpu"): {"result": 0.9, "gradient": 0.6},
    ("conv2d", bfloat16, "cuda"): {"result": 0.75, "gradient": 0.6},
    ("conv2d", float32, "cuda"): {"result": 0.8, "gradient": 0.6},
    ("cross_entropy", bfloat16, "cpu"): {"result": 0.5, "gradient": 0.6},
    ("cumsum", bfloat16, "cuda"): {"result": 0.8, "gradient": 0.8},
    ("embedding", bfloat16, "cpu"): {"result": 0.9, "gradient": 0.65},
    ("gelu", bfloat16, "cpu"): {"result": 0.9, "gradient": 0.9},
    ("index_add", bfloat16, "cpu"): {"result": 0.9, "gradient": 0.9},
    ("layer_norm", bfloat16, "cpu"): {"result": 0.8, "gradient": 0.3},
    ("lerp", bfloat16, "cpu"): {"result": 0.6, "gradient": 0.75},
    ("log_softmax", bfloat16, "cpu"): {"result": 0.9, "gradient": 0.6},
    ("logsumexp", bfloat16, "cpu"): {"result": 0.85, "gradient": 0.7},
    ("mm", bfloat16, "cuda"): {"result": 0.9, "gradient": 0.7},
    ("mse_loss", bfloat16, "cpu"): {"result": 0.9, "gradient": 0.8},
    ("nll_loss", bfloat16, "cpu"): {"result": 0.65, "gradient": 0.8},
    ("norm", bfloat16, "cpu"): {"result": 0.9, "gradient": 0.8},
    ("pow", bfloat16, "cpu"): {"result": 0.9, "gradient": 0.7},
    ("scaled_dot_product_attention", bfloat16, "cpu"): {"result": 0.85, "gradient": 0.5},
    ("softmax", bfloat16, "cpu"): {"result": 0.9, "gradient": 0.5},
    ("tanh", bfloat16, "cpu"): {"result": 0.9, "gradient": 0.55},
    ("var", bfloat16, "cpu"): {"result": 0.75, "gradient": 0.8},
}


@pytest.mark.parametrize(("op", "dtype", "device"), FLOORS, ids=str)
def test_a_small_error_is_noticed_as_often_as_it_was(op, dtype, device):
    operation = replace(built_in().operations[op], dtypes=[dtype], effort=1)
    noticed = {"result": [], "gradient": []}
    for row, cases in measure(operation, Selection(device=device, scale=0.16)).items():
        if row.dtype == dtype.name:
            noticed["result" if row.tensor == "result" else "gradient"] += cases
    for tensor, floor in FLOORS[op, dtype, device].items():
        assert sum(noticed[tensor]) >= max(floor * len(noticed[tensor]), 3), tensor
