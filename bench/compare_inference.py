"""Times evaluation in Lockstep and in Trainer, in alternation. It takes compare_trainer.py's flags.

    compare_inference.py SQUAD_FILE   an encoder's windows, padded to each batch's longest
    compare_inference.py --t5 FILE    t5-small's loss and greedy text, of 32 tokens at most

A step is one batch. Its time comes from eval_runtime, which in Lockstep includes scoring.
"""

import json
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import compare_trainer
import side_by_side


def main(arguments: list[str]) -> side_by_side.Results:
    options = compare_trainer.parse_arguments(["--steps=10", "--warm_up=0", *arguments])
    if not (options.squad or options.t5):
        sys.exit(__doc__)
    results: side_by_side.Results = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as sampler:
        for seed in range(options.rounds):
            inputs = sampler.submit(compare_trainer.write_inputs, options, seed, Path(scratch))
            flags = [flag.replace("--train_file", "--validation_file") for flag in inputs.result()]
            flags += ["--do_eval", f"--output_dir={scratch}/out", f"--use_cpu={not options.gpu}"]
            flags += [f"--per_device_eval_batch_size={options.batch}", "--pad_to_max_length=false"]
            if options.t5:
                flags += ["--predict_with_generate", "--generation_max_length=32"]
            for engine, program in compare_trainer.programs(options).items():
                peak = side_by_side.run([*program, *flags]).peak_bytes
                metrics = json.loads(Path(scratch, "out/eval_results.json").read_text())
                seconds = metrics["eval_runtime"] / options.steps
                results[engine].append(side_by_side.Measurement(seconds, peak))
                print(f"round {seed + 1}: {engine} {seconds:.4g} s a batch", flush=True)
    return results


if __name__ == "__main__":
    main(sys.argv[1:])
