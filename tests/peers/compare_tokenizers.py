"""Checks that `lockstep tokenize` gives the ids, offsets and type ids of the `tokenizers` library.

The inputs are every question, context and pair of the SQuAD files given, awkward Unicode, seeded
random strings, and every code point. Exits with 1 if any input differs.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODELS = ["FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base", "google-bert/bert-base-uncased"]

Row = tuple[str, str | None]

AWKWARD = [
    *("", " ", "  ", "\t", "\n", "\r\n", "\x00", "\x01", "\x1c", "\x7f", "\x85", "\xa0", "\xad"),
    *("\u180e", "\u200b", "\u200d", "\u2028", "\u202e", "\u3000", "\ufeff", "\ufffd", "\ue000"),
    *("<s>", "</s>", "<mask>", " <mask> ", "<unk>", "[CLS]", "[MASK]", "[mask]", "##ing", "▁", "Ġ"),
    *("it's", "THEY'LL", "'re", "don’t", "1,000.50", "1000000", "...", "-----", "a" * 101, "www"),
    *("İstanbul", "ΟΔΟΣ", "Straße", "ǅ", "ﬁ", "½", "™", "ﷺ", "Ａ", "ｶﾞ", "\u212b", "é", "e\u0301"),
    *("\u0301", "o\u0345\u0301\u0323", "\u1e69", "\u0344", "Việt", "한글", "\u1112\u1161\u11ab"),
    *("南京市", "𠀀", "ひらがな", "क्षत्रिय", "น้ำ", "مَرْحَبًا", "\u0600", "שָׁלוֹם", "\u11a7"),
    *("😀", "👩\u200d🚀", "👍🏽", "🇳🇴", "1\ufe0f\u20e3", "\U0010ffff", "word", " word", "The"),
]


def squad_rows(path: Path) -> dict[str, list[Row]]:
    pairs = []
    for entry in json.loads(path.read_text(encoding="utf-8"))["data"]:
        for paragraph in entry.get("paragraphs", [entry]):
            for asked in paragraph.get("qas", [paragraph]):
                pairs.append((asked["question"], paragraph["context"]))
    return {
        f"{path.name} questions": [(question, None) for question, _ in pairs],
        f"{path.name} contexts": [(text, None) for text in dict.fromkeys(c for _, c in pairs)],
        f"{path.name} pairs": list(pairs),
    }


def random_rows(count: int, seed: int) -> list[Row]:
    rng = random.Random(seed)
    by_category: dict[str, list[str]] = {}
    for code in range(0x20000):
        by_category.setdefault(unicodedata.category(chr(code)), []).append(chr(code))
    del by_category["Cs"]
    pools = list(by_category.values())

    def text() -> str:
        parts = (AWKWARD if rng.random() < 0.6 else rng.choice(pools) for _ in range(12))
        return "".join(rng.choice(pool) for pool in parts)[: rng.randint(1, 60)]

    return [(text(), text() if rng.random() < 0.25 else None) for _ in range(count)]


def code_point_rows() -> list[Row]:
    """Each code point after a letter, and before a digit, so that its class shows in the cuts."""
    codes = [*range(0xD800), *range(0xE000, 0x110000)]
    return [
        (" ".join(f"a{chr(code)}1" for code in codes[start : start + 64]), None)
        for start in range(0, len(codes), 64)
    ]


def lockstep_lines(binary: Path, tokenizer_file: Path, rows: list[Row]) -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        inputs.write_text("".join(json.dumps({"text": a, "text_pair": b}) + "\n" for a, b in rows))
        with outputs.open("wb") as sink:
            flags = ["--tokenizer_name", str(tokenizer_file), "--file", str(inputs)]
            subprocess.run([str(binary), "tokenize", *flags], stdout=sink, check=True)
        with outputs.open("rb") as lines:
            yield from map(json.loads, lines)


def compare(binary: Path, model: str, groups: dict[str, list[Row]]) -> int:
    file = Path(model) if Path(model).is_file() else Path(hf_hub_download(model, "tokenizer.json"))
    peer = Tokenizer.from_file(str(file))
    ours = lockstep_lines(binary, file, [row for rows in groups.values() for row in rows])
    failures = 0
    for name, rows in groups.items():
        tokens = different = 0
        for row in rows:
            line, encoding = next(ours), peer.encode(*row)
            offsets = map(tuple, line["offsets"])
            got = list(zip(line["input_ids"], offsets, line["token_type_ids"], strict=True))
            wanted = list(zip(encoding.ids, encoding.offsets, encoding.type_ids, strict=True))
            tokens += len(wanted)
            different += got != wanted
            if got != wanted and different <= 3:
                at = next(i for i in range(len(got) + 1) if got[i : i + 1] != wanted[i : i + 1])
                print(
                    f"  {row!a:.300}: token {at} is {got[at : at + 3]}, not {wanted[at : at + 3]}"
                )
        print(f"{model}, {name}: {len(rows):,} inputs, {tokens:,} tokens, {different} differ")
        failures += different
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--model", action="append", help="a name on the Hub, or a tokenizer.json")
    parser.add_argument("--random", type=int, default=20_000, help="how many random strings")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-sweep", action="store_true", help="skip the sweep of code points")
    parser.add_argument("squad_files", type=Path, nargs="*")
    arguments = parser.parse_args()

    groups: dict[str, list[Row]] = {}
    for path in arguments.squad_files:
        groups |= squad_rows(path)
    groups["awkward Unicode"] = [(a + b, None) for a in AWKWARD for b in AWKWARD]
    groups["random strings"] = random_rows(arguments.random, arguments.seed)
    if not arguments.no_sweep:
        groups["every code point"] = code_point_rows()
    failures = sum(compare(arguments.binary, model, groups) for model in arguments.model or MODELS)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
