"""Records what OpenNMT-py 3.5 does with a tiny model: training, searches, rates and early stopping.

Run it from the project's root, with the Python that has OpenNMT-py.
"""

import json
import logging
import os
import random
import re
import shutil
import tempfile
from argparse import Namespace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from onmt.bin import build_vocab, train, translate
from onmt.inference_engine import InferenceEnginePY
from onmt.translate.beam_search import BeamSearch
from onmt.translate.translation import TranslationBuilder
from onmt.utils.earlystopping import AccuracyScorer, EarlyStopping, PPLScorer
from onmt.utils.logging import logger
from onmt.utils.optimizers import make_learning_rate_decay_fn
from onmt.utils.parse import ArgumentParser

FIXTURES = Path("tests/opennmt_jobs/fixtures")
MODEL = FIXTURES / "model_step_150.pt"
TEXT = "inputs/opennmt"
# One batch holds all 24 pairs, so that the order of the data plays no part.
SAME_BATCH = "-batch_size 24 -bucket_size 24 -reset_optim all -train_steps 4 -valid_steps 2"
TRAININGS = [
    "-learning_rate 0.5 -max_grad_norm 2 -start_decay_steps 2 -decay_steps 2",
    "-learning_rate 0.1 -max_grad_norm 0 -label_smoothing 0.1 -freeze_encoder",
    "-optim adam -learning_rate 0.05 -decay_method noam -warmup_steps 2 -hidden_size 12",
    "-optim adagrad -learning_rate 0.15 -adagrad_accumulator_init 0.1 -max_grad_norm 2",
    "-optim adadelta -freeze_decoder",
    "-learning_rate 1 -normalization tokens",
    "-reset_optim states -train_steps 154",  # The optimizer and its rate are the checkpoint's.
]
# Once a sentence of a batch has ended, version 3.5 gives the others the wrong source lengths for
# -replace_unk, and the wrong blocked words. So those two searches take one at a time.
SEARCHES = [
    "-length_penalty none -replace_unk -batch_size 1",
    "-length_penalty none -n_best 3",
    "-length_penalty avg -beam_size 3 -min_length 8",
    "-length_penalty wu -alpha 0.9 -ban_unk_token",
    "-length_penalty none -block_ngram_repeat 2 -min_length 14 -batch_size 1",
    "-length_penalty none -beam_size 1 -max_length 5",
]


class Lines(logging.Filter):
    """OpenNMT replaces its logger's handlers, and leaves the filters."""

    def __init__(self) -> None:
        super().__init__()
        self.text = ""

    def filter(self, record: logging.LogRecord) -> bool:
        self.text += record.getMessage() + "\n"
        return False


def parsed(module: Any, flags: str) -> Any:
    return module._get_parser().parse_args(flags.split())


def config(work: Path, corpus: str) -> str:
    files = {
        name: {"path_src": f"{TEXT}/{stem}.de", "path_tgt": f"{TEXT}/{stem}.en"}
        for name, stem in (("corpus_1", corpus), ("valid", "valid"))
    }
    path = work / f"{corpus}.yaml"
    path.write_text(json.dumps({"data": files}))
    return f"-config {path} -src_vocab {work}/de -tgt_vocab {work}/en -save_data {work}/data"


def make_model(work: Path) -> None:
    files = config(work, "train")
    build_vocab.build_vocab_main(parsed(build_vocab, f"{files} -n_sample -1"))
    flags = (
        "-src_words_min_frequency 3 -tgt_words_min_frequency 3 -encoder_type brnn -layers 1 "
        "-hidden_size 12 -word_vec_size 8 -dropout 0 -optim adam -learning_rate 0.04 -seed 1 "
        "-param_init 0.4 -batch_size 32 -bucket_size 400 -num_workers 0 -train_steps 150"
    )
    train.train(parsed(train, f"{files} {flags} -save_model {work}/model"))
    shutil.copy(work / MODEL.name, MODEL)


def training(work: Path, flags: str, log: Lines) -> dict[str, Any]:
    flags = f"-train_from {MODEL} {SAME_BATCH} {flags}"
    log.text = ""
    train.train(
        parsed(train, f"{config(work, 'valid')} {flags} -num_workers 0 -save_model {work}/m")
    )
    assert log.text.count("Validation perplexity") == 2, log.text
    return {"flags": flags} | {
        name: [float(value) for value in re.findall(rf"Validation {name}: (\S+)", log.text)]
        for name in ("perplexity", "accuracy")
    }


def mend_replace_unk() -> None:
    """Version 3.5 hands an LSTM's attention to the search transposed, and copies <unk> for a source
    word that it lacks. Here it writes @POSITION, for the word that versions 1 and 2 copy."""
    advance = BeamSearch.advance
    BeamSearch.advance = lambda self, scores, attn: advance(self, scores, attn.transpose(0, 1))
    build = TranslationBuilder._build_target_tokens

    def with_positions(self: Any, src: Any, length: Any, pred: Any, attn: Any, *rest: Any) -> Any:
        words = build(self, src, length, pred, None, *rest)
        return [
            f"@{attn[i].argmax().item()}" if self.replace_unk and word == "<unk>" else word
            for i, word in enumerate(words)
        ]

    TranslationBuilder._build_target_tokens = with_positions


def search(work: Path, flags: str) -> dict[str, Any]:
    """Through the engine, since -with_score fails after a beam search."""
    files = f"-model {MODEL} -src {TEXT}/valid.de -output {work}/pred.txt"
    options = parsed(translate, f"{files} {flags} -max_length_ratio 0")
    ArgumentParser._get_all_transform_translate(options)
    scores, texts = InferenceEnginePY(options).infer_file()
    sources = Path(f"{TEXT}/valid.de").read_text().splitlines()
    return {
        "flags": flags,
        "texts": [
            re.sub(r"@(\d+)", r"{\1}", text).format(*source.split())
            for best, source in zip(texts, sources, strict=True)
            for text in best
        ],
        "scores": [float(score) for best in scores for score in best],
    }


def rates() -> dict[str, Any]:
    defaults = {"warmup_steps": 4000, "learning_rate_decay": 0.5, "hidden_size": 500}
    defaults |= {"start_decay_steps": 50000, "decay_steps": 10000}
    steps = [1, 2, 3999, 4000, 4001, 49999, 50000, 59999, 60000, 199300]
    methods = {
        name: [*map(make_learning_rate_decay_fn(Namespace(decay_method=name, **defaults)), steps)]
        for name in ("none", "noam", "noamwd", "rsqrt")
    }
    return {"steps": steps, "methods": methods}


def stopping(seed: int) -> dict[str, Any]:
    """Validations, with many ties, up to the one that stops the run."""
    draw = random.Random(seed)
    stopper = EarlyStopping(3, [PPLScorer(), AccuracyScorer()])
    seen: list[tuple[int, int]] = []
    while not stopper.has_stopped():
        seen.append((draw.randint(1, 5), draw.randint(1, 5)))
        figures = SimpleNamespace(ppl=lambda: seen[-1][0], accuracy=lambda: seen[-1][1])
        stopper(figures, len(seen))
    return {"validations": seen, "best": stopper.current_step_best}


def flag_names(module: Any) -> list[str]:
    flags = module._get_parser()._option_string_actions
    return sorted({flag.lstrip("-").replace("-", "_") for flag in flags} - {"help", "h"})


def main() -> None:
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    log = Lines()
    logger.addFilter(log)
    mend_replace_unk()
    FIXTURES.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        make_model(work)
        recorded = {
            "trainings": [training(work, flags, log) for flags in TRAININGS],
            "searches": [search(work, flags) for flags in SEARCHES],
            "rates": rates(),
            "train_flags": flag_names(train),
            "translate_flags": flag_names(translate),
            "stoppings": [stopping(seed) for seed in range(30)],
        }
    (FIXTURES / "recorded.json").write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    main()
