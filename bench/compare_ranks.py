"""Times 2 ranks of one thread against 1, and against Trainer under DDP and under DeepSpeed.

Every rank has the same batch, so perfect scaling leaves a step's time as it is. Run it with a
Python that has torch, transformers and accelerate; DeepSpeed is measured if it is there too.
"""

import argparse
import importlib.util
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import compare_trainer
import side_by_side

STAGES = (1, 3)
ONE_THREAD = ["env", "OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1"]


def deepspeed_config(stage: int, folder: Path) -> Path:
    automatic = ["train_micro_batch_size_per_gpu", "gradient_accumulation_steps"]
    config = dict.fromkeys([*automatic, "train_batch_size", "gradient_clipping"], "auto")
    file = folder / f"zero{stage}.json"
    file.write_text(json.dumps(config | {"zero_optimization": {"stage": stage}}))
    return file


def rounds(options: argparse.Namespace) -> Iterator[dict[str, list[str]]]:
    # The text has twice the blocks that one rank needs.
    for alone in compare_trainer.rounds(options):
        ours = [*alone["Lockstep"], "--threads=1"]
        launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2"]
        launcher += ["--master_addr=127.0.0.1"]
        theirs = [*ONE_THREAD, *launcher, *alone["Trainer"][1:], "--ddp_backend=gloo"]
        commands = {"Lockstep, 1 rank": ours}
        for stage in STAGES:
            commands[f"Lockstep, ZeRO-{stage}"] = [
                "mpirun",
                "-np",
                "2",
                *ours,
                f"--zero_stage={stage}",
            ]
        commands["Trainer, DDP"] = [*theirs, "--ddp_find_unused_parameters=false"]
        with tempfile.TemporaryDirectory() as scratch:
            for stage in STAGES if importlib.util.find_spec("deepspeed") else ():
                config = deepspeed_config(stage, Path(scratch))
                commands[f"DeepSpeed, ZeRO-{stage}"] = [*theirs, f"--deepspeed={config}"]
            yield commands


def main(arguments: list[str]) -> side_by_side.Results:
    parser = argparse.ArgumentParser(description=__doc__, epilog="See also compare_trainer.py's.")
    _, flags = parser.parse_known_args(arguments)
    options = compare_trainer.parse_arguments(["--llama", "--steps=3", "--warm_up=1", *flags])
    job = compare_trainer.describe_job(options)
    results = side_by_side.take_turns(job, rounds(options), options.warm_up, options.steps)
    alone = side_by_side.mean_seconds(results["Lockstep, 1 rank"])
    for stage in STAGES:
        share = alone / side_by_side.mean_seconds(results[f"Lockstep, ZeRO-{stage}"])
        print(f"ZeRO-{stage}: {share:.1%} of twice one rank's speed")
    return results


if __name__ == "__main__":
    main(sys.argv[1:])
