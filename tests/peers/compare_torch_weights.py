"""Trains each family for a step from transformers' safetensors and from its pytorch_model.bin.

    python tests/peers/compare_torch_weights.py build/bin/lockstep

It fails unless both give the same model, byte for byte. The second is written in each of
torch.save's two formats, and with a tied table under all of its names, as transformers 4 did.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers
from PIL import Image
from safetensors.torch import load_file

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/models/fixtures"
TOKENIZER = ROOT / "inputs/tiny-roberta"
TEXT = "The tower is in Paris."
ROW = {"id": "1", "question": "Where?", "context": TEXT, "prompt": "Where?", "completion": TEXT}
ANSWER = {"answers": {"text": ["Paris"], "answer_start": [16]}}
COLUMNS = ["--source_column=prompt", "--target_column=completion"]
# By the transformers class that loads them.
CONFIGS = {
    "QuestionAnswering": [FIXTURES / n for n in ("bert", "roberta", "xlm-roberta", "distilbert")],
    "CausalLM": [FIXTURES / n for n in ("llama-tied", "llama-untied", "mistral", "qwen2")],
    "Seq2SeqLM": [FIXTURES / "t5-tied", FIXTURES / "t5-untied"],
    "ImageClassification": [ROOT / "inputs/tiny-vit"],
}


def write_data(kind: str, work: Path) -> list[str]:
    """Returns the flags that name it."""
    if kind == "ImageClassification":
        for colour in ("red", "blue"):
            (work / "images" / colour).mkdir(parents=True)
            Image.new("RGB", (9, 9), colour).save(work / "images" / colour / "a.png")
        return [f"--train_dir={work}/images", f"--validation_dir={work}/images"]
    (work / "rows.jsonl").write_text(json.dumps(ROW | ANSWER) + "\n")
    columns = COLUMNS if kind == "Seq2SeqLM" else []
    return [f"--train_file={work}/rows.jsonl", f"--tokenizer_name={TOKENIZER}", *columns]


def write_models(kind: str, source: Path, work: Path) -> list[Path]:
    config = transformers.AutoConfig.from_pretrained(source)
    if hasattr(config, "vocab_size"):
        config.vocab_size = 1000
    model = getattr(transformers, f"AutoModelFor{kind}").from_config(config)
    folders = [work / name for name in ("safetensors", "zip", "legacy")]
    for folder in folders:
        model.save_pretrained(folder)
        for processor in source.glob("preprocessor_config.json"):
            (folder / processor.name).write_text(processor.read_text())
    for folder in folders[1:]:
        # The names on disk, which transformers 5 changes in some families as it loads them.
        stored = load_file(folder / "model.safetensors")
        tied = {name: stored[kept] for name, kept in model.all_tied_weights_keys.items()}
        is_zip = folder.name == "zip"
        torch.save(
            stored | tied, folder / "pytorch_model.bin", _use_new_zipfile_serialization=is_zip
        )
        (folder / "model.safetensors").unlink()
    return folders


def trained(binary: str, model: Path, data: list[str]) -> bytes:
    flags = [f"--model_name_or_path={model}", f"--output_dir={model}-out", *data]
    fixed = ["--do_train", "--max_steps=1", "--use_cpu", "--threads=1"]
    subprocess.run([binary, "train", *flags, *fixed], check=True, stdout=subprocess.DEVNULL)
    return Path(f"{model}-out/model.safetensors").read_bytes()


def main() -> int:
    transformers.logging.disable_progress_bar()
    different = 0
    for kind, sources in CONFIGS.items():
        for source in sources:
            with tempfile.TemporaryDirectory() as scratch:
                data = write_data(kind, Path(scratch))
                models = write_models(kind, source, Path(scratch))
                alike = len({trained(sys.argv[1], model, data) for model in models}) == 1
            print(f"{source.name}: {'the same' if alike else 'DIFFERENT'}")
            different += not alike
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
