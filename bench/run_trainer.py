"""The peer of compare_trainer.py: Hugging Face Trainer on a QA file, with run_qa.py's defaults."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import transformers

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "peers"))

from qa_peer import Options, make_windows, read_rows


@dataclass
class Inputs:
    model_name_or_path: str
    train_file: str
    pad_to_max_length: bool = True


class StepLines(transformers.TrainerCallback):
    def on_log(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        if "loss" in others["logs"]:
            print(f"step {state.global_step} loss {others['logs']['loss']}", flush=True)


def main() -> None:
    parser = transformers.HfArgumentParser((Inputs, transformers.TrainingArguments))
    inputs, arguments = parser.parse_args_into_dataclasses()
    tokenizer = transformers.AutoTokenizer.from_pretrained(inputs.model_name_or_path)
    rows = read_rows(Path(inputs.train_file))
    features = [
        window.inputs | {"start_positions": window.labels[0], "end_positions": window.labels[1]}
        for window in make_windows(rows, tokenizer, Options(), inputs.pad_to_max_length)
    ]
    transformers.Trainer(
        model=transformers.AutoModelForQuestionAnswering.from_pretrained(inputs.model_name_or_path),
        args=arguments,
        train_dataset=features,
        data_collator=transformers.DataCollatorWithPadding(tokenizer),
        callbacks=[StepLines()],
    ).train()


if __name__ == "__main__":
    main()
