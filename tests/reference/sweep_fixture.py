"""Writes what W&B's own search library (PyPI: sweeps 0.3.0) gives, for tests/sweep."""

import json
import random
from pathlib import Path
from typing import Any

import numpy as np
from sweeps import RunState, SweepRun, next_runs, stop_runs
from sweeps.params import HyperParameter

FIXTURE = Path(__file__).resolve().parents[1] / "sweep" / "fixtures" / "wandb.json"
QUANTILES = [0.001, 0.13, 0.41, 0.77, 0.999]
DISTRIBUTIONS: list[dict[str, Any]] = [
    {"value": "cosine"},
    {"values": [8, "a", 0.5, True]},
    {"values": [1, 2, 3], "probabilities": [0.1, 0.6, 0.3]},
    {"min": -3, "max": 9},
    {"min": 0, "max": 0.6},
    {"distribution": "uniform", "min": 1, "max": 5},
    {"distribution": "q_uniform", "min": 0.1, "max": 0.9, "q": 0.1},
    {"distribution": "q_uniform", "min": 3, "max": 40},
    {"distribution": "log_uniform", "min": -11, "max": -2},
    {"distribution": "log_uniform_values", "min": 1e-5, "max": 0.1},
    {"distribution": "q_log_uniform", "min": 2, "max": 5, "q": 4},
    {"distribution": "q_log_uniform_values", "min": 32, "max": 256, "q": 8},
    {"distribution": "inv_log_uniform", "min": 1, "max": 6},
    {"distribution": "inv_log_uniform_values", "min": 0.01, "max": 3},
    {"distribution": "normal"},
    {"distribution": "q_normal", "mu": 20, "sigma": 7, "q": 2},
    {"distribution": "log_normal", "mu": -8, "sigma": 1.5},
    {"distribution": "q_log_normal", "mu": 3, "sigma": 0.5, "q": 0.25},
    {"distribution": "beta", "a": 0.4, "b": 0.7},
    {"distribution": "beta", "a": 90, "b": 6},
    {"distribution": "q_beta", "a": 2, "b": 5, "q": 0.05},
]
GRID = {
    "method": "grid",
    "parameters": {
        "c": {"min": 1, "max": 3},
        "a": {"distribution": "q_uniform", "min": 0, "max": 1, "q": 0.5},
        "b": {"values": ["x", "y"]},
        "d": {"value": 7},
    },
}
RULES: list[dict[str, Any]] = [
    {"min_iter": 1},
    {"min_iter": 2, "eta": 2, "strict": False},
    {"min_iter": 2, "eta": 1.5},
    {"max_iter": 27, "s": 2},
    {"max_iter": 10, "s": 5, "eta": 2},
]


def hyperband_case(rule: dict[str, Any], generator: random.Random) -> dict[str, Any]:
    config = {
        "method": "random",
        "metric": {"name": "loss"},
        "parameters": {"a": {"value": 1}},
        "early_terminate": {"type": "hyperband", **rule},
    }
    losses = [[generator.randrange(30) for _ in range(generator.randint(1, 11))] for _ in range(16)]
    runs = [
        SweepRun(name=str(i), state=RunState.running, history=[{"loss": loss} for loss in own])
        for i, own in enumerate(losses)
    ]
    stopped = [int(run.name) for run in stop_runs(config, runs)]
    return {"file": config, "losses": losses, "stopped": stopped}


def main() -> None:
    generator = random.Random(0)
    cases = {
        "quantiles": QUANTILES,
        "distributions": [
            {
                "parameter": config,
                "values": [
                    np.asarray(HyperParameter("x", config).ppf(q)).item() for q in QUANTILES
                ],
            }
            for config in DISTRIBUTIONS
        ],
        "grid": {
            "file": GRID,
            "points": [
                {name: entry["value"] for name, entry in run.config.items()}
                for run in next_runs(GRID, [], n=100)
                if run is not None
            ],
        },
        "hyperband": [hyperband_case(rule, generator) for rule in RULES],
    }
    FIXTURE.write_text(json.dumps(cases, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
