"""Writes the rates of Trainer's and DeepSpeed's schedules, and Trainer's flags with their defaults.

Usage: python make_schedule_fixtures.py DEEPSPEED/deepspeed/runtime/lr_schedules.py
DeepSpeed need not be installed: that one file from its source archive is enough.
"""

import dataclasses
import json
import logging
import runpy
import sys
import types
from pathlib import Path
from typing import Any

import torch
import transformers

FIXTURES = Path(__file__).parent.parent / "config" / "fixtures"
PEAK = 0.002
STEPS = 13

# Type, --warmup_steps, --lr_scheduler_kwargs.
TRAINER_CASES: list[tuple[str, float, dict[str, Any]]] = [
    ("linear", 0, {}),
    ("linear", 0.2, {}),
    ("linear", 20, {}),
    ("cosine", 3, {}),
    ("cosine", 1, {"num_cycles": 1.5}),
    ("cosine_with_restarts", 3, {}),
    ("cosine_with_restarts", 2, {"num_cycles": 3}),
    ("cosine_with_min_lr", 3, {"min_lr": 1e-4}),
    ("cosine_with_min_lr", 0, {"min_lr_rate": 0.25, "num_cycles": 1}),
    ("cosine_warmup_with_min_lr", 4, {"min_lr": 1e-4}),
    ("cosine_warmup_with_min_lr", 4, {"min_lr_rate": 0.1, "warmup_lr_rate": 0.3}),
    ("warmup_stable_decay", 3, {"num_decay_steps": 5}),
    ("warmup_stable_decay", 3, {"num_decay_steps": 12, "decay_type": "linear"}),
    (
        "warmup_stable_decay",
        3,
        {"num_decay_steps": 4, "num_stable_steps": 2, "min_lr_ratio": 0.1, "warmup_type": "cosine"},
    ),
    (
        "warmup_stable_decay",
        4,
        {"num_decay_steps": 4, "warmup_type": "1-sqrt", "decay_type": "1-sqrt"},
    ),
    ("polynomial", 3, {}),
    ("polynomial", 2, {"lr_end": 1e-4, "power": 2.5}),
    ("inverse_sqrt", 0, {}),
    ("inverse_sqrt", 3, {}),
    ("inverse_sqrt", 3, {"timescale": 7}),
    ("constant", 3, {}),
    ("constant_with_warmup", 3, {}),
]

DECAY = {"total_num_steps": STEPS, "warmup_max_lr": PEAK}
DEEPSPEED_CASES: list[tuple[str, dict[str, Any]]] = [
    ("WarmupLR", {}),
    ("WarmupLR", {"warmup_num_steps": 1}),
    ("WarmupLR", {"warmup_num_steps": 5, "warmup_min_lr": 1e-4, "warmup_type": "linear"}),
    ("WarmupDecayLR", {**DECAY, "warmup_num_steps": 4}),
    ("WarmupDecayLR", {**DECAY, "warmup_num_steps": 4, "warmup_min_lr": 1e-4}),
    ("WarmupCosineLR", {"total_num_steps": STEPS, "warmup_num_steps": 4}),
    (
        "WarmupCosineLR",
        {
            "total_num_steps": STEPS,
            "warmup_num_steps": 4,
            "warmup_min_ratio": 0.2,
            "cos_min_ratio": 0.1,
            "warmup_type": "linear",
        },
    ),
]


def new_optimizer() -> Any:
    return torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=PEAK)


def case(flags: list[str], optimizer: Any, scheduler: Any) -> dict[str, Any]:
    rates = []
    for _ in range(STEPS):
        rates.append(float(f"{optimizer.param_groups[0]['lr']:.14g}"))
        optimizer.step()
        scheduler.step()
    return {"flags": ["--learning_rate", str(PEAK), *flags], "rates": rates}


def trainer_case(name: str, warmup: float, kwargs: dict[str, Any]) -> dict[str, Any]:
    arguments = types.SimpleNamespace(warmup_steps=warmup)
    trainer: Any = transformers.TrainingArguments
    optimizer = new_optimizer()
    scheduler = transformers.get_scheduler(
        name, optimizer, trainer.get_warmup_steps(arguments, STEPS), STEPS, kwargs
    )
    flags = ["--lr_scheduler_type", name, "--warmup_steps", str(warmup)]
    return case([*flags, "--lr_scheduler_kwargs", json.dumps(kwargs)], optimizer, scheduler)


def deepspeed_case(classes: dict[str, Any], name: str, params: dict[str, Any]) -> dict[str, Any]:
    optimizer = new_optimizer()
    config = json.dumps({"scheduler": {"type": name, "params": params}})
    return case(["--deepspeed", config], optimizer, classes[name](optimizer, **params))


def load_deepspeed_schedules(path: str) -> dict[str, Any]:
    utils: Any = types.ModuleType("deepspeed.utils")
    utils.logger = logging.getLogger("deepspeed")
    utils.logger.setLevel(logging.ERROR)
    sys.modules["deepspeed.utils"] = utils
    return runpy.run_path(path)


def trainer_defaults() -> dict[str, Any]:
    return {
        field.name: None if field.default is dataclasses.MISSING else field.default
        for field in dataclasses.fields(transformers.TrainingArguments)
    }


def main() -> None:
    cases = [trainer_case(*row) for row in TRAINER_CASES]
    classes = load_deepspeed_schedules(sys.argv[1])
    cases += [deepspeed_case(classes, *row) for row in DEEPSPEED_CASES]
    lines = ",\n".join(json.dumps(row) for row in cases)
    (FIXTURES / "schedules.json").write_text(f"[\n{lines}\n]\n")
    (FIXTURES / "trainer_defaults.json").write_text(json.dumps(trainer_defaults(), indent=1) + "\n")


if __name__ == "__main__":
    main()
