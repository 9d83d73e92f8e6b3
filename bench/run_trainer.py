"""The peer of compare_trainer.py: Trainer with the defaults of transformers' example scripts."""

import importlib
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import transformers

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "peers"))

from lm_peer import text_blocks
from qa_peer import Options, make_windows, read_rows
from seq2seq_peer import pair_features


@dataclass
class Inputs:
    train_file: str = ""
    validation_file: str = ""  # In place of it, to evaluate and not to train.
    model_name_or_path: str = ""  # An encoder, for question answering.
    pad_to_max_length: bool = True
    config_name: str = ""  # Or a language model, which starts from random weights.
    block_size: int = 1024
    source_column: str = ""  # With this, the named model is a T5.
    target_column: str = ""
    train_dir: str = ""  # With this, it is a ViT.
    ignore_mismatched_sizes: bool = False


class StepLines(transformers.TrainerCallback):
    def on_log(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        if "loss" in others["logs"]:
            print(f"step {state.global_step} loss {others['logs']['loss']}", flush=True)


def question_answering(inputs: Inputs) -> dict[str, Any]:
    name = inputs.model_name_or_path
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    rows = read_rows(Path(inputs.train_file))
    features = [
        window.inputs | {"start_positions": window.labels[0], "end_positions": window.labels[1]}
        for window in make_windows(rows, tokenizer, Options(), inputs.pad_to_max_length)
    ]
    return {
        "model": transformers.AutoModelForQuestionAnswering.from_pretrained(name),
        "train_dataset": features,
        "data_collator": transformers.DataCollatorWithPadding(tokenizer),
    }


def language_modelling(inputs: Inputs) -> dict[str, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(inputs.config_name)
    config = transformers.AutoConfig.from_pretrained(inputs.config_name)
    blocks = text_blocks(Path(inputs.train_file), tokenizer, inputs.block_size)
    return {
        "model": transformers.AutoModelForCausalLM.from_config(config),
        "train_dataset": [{"input_ids": block, "labels": block} for block in blocks],
        "data_collator": transformers.default_data_collator,
    }


def seq2seq(inputs: Inputs) -> dict[str, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(inputs.model_name_or_path)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(inputs.model_name_or_path)
    columns = (inputs.source_column, inputs.target_column)
    return {
        "model": model,
        "train_dataset": pair_features(Path(inputs.train_file), tokenizer, *columns),
        "data_collator": transformers.DataCollatorForSeq2Seq(tokenizer, model),
    }


def image_classification(inputs: Inputs) -> dict[str, Any]:
    from image_peer import ImageFolder  # Only this job needs torchvision.

    images = ImageFolder(Path(inputs.train_dir), inputs.model_name_or_path, augment=True)
    return {
        "model": transformers.AutoModelForImageClassification.from_pretrained(
            inputs.model_name_or_path,
            id2label=dict(enumerate(images.classes)),
            ignore_mismatched_sizes=inputs.ignore_mismatched_sizes,
        ),
        "train_dataset": images,
        "data_collator": transformers.default_data_collator,
    }


def job_of(inputs: Inputs) -> dict[str, Any]:
    if inputs.train_dir:
        return image_classification(inputs)
    if inputs.source_column:
        return seq2seq(inputs)
    return language_modelling(inputs) if inputs.config_name else question_answering(inputs)


def main() -> None:
    parser = transformers.HfArgumentParser((Inputs, transformers.Seq2SeqTrainingArguments))
    inputs, arguments = parser.parse_args_into_dataclasses()
    inputs.train_file = inputs.train_file or inputs.validation_file
    if arguments.deepspeed:  # On the CPU, ZeRO-3 would build the model for a world of one.
        importlib.import_module("deepspeed").init_distributed("gloo")
    kind = transformers.Seq2SeqTrainer if inputs.source_column else transformers.Trainer
    trainer = kind(args=arguments, callbacks=[StepLines()], **job_of(inputs))
    if inputs.validation_file:
        trainer.save_metrics("eval", trainer.evaluate(trainer.train_dataset))
    else:
        trainer.train()


if __name__ == "__main__":
    main()
