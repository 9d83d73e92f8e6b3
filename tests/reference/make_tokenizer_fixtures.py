"""Records what the `tokenizers` library does, for the tests in tests/text.

Trains three small tokenizers, and writes the library's output for them and for each kind of
normalizer, pre-tokenizer and post-processor. With --tables, writes src/text/unicode_tables.inc
instead: the library's character classes, found by asking it about every code point.
"""

import argparse
import json
import struct
import textwrap
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/text/fixtures"

CORPUS = """\
The ferry leaves the north pier at seven and reaches the island before the market opens.
Who repairs the nets? The keeper's daughter repairs them, and she's paid 12 coins a week.
In 1874 the lighthouse was rebuilt in stone, because the wooden tower had burned twice.
They'll tell you the café by the harbour serves the best soup; I don't think it does.
When the fog is thick, the bell rings every minute until the last boat has returned.
Where do the herring go in winter? Nobody on the island has ever been certain.
Зимой паром ходит редко. Το φως του φάρου. 灯台は島の北にある。 Über die Brücke, 3000 Schritte.
""".splitlines()

TEXTS = [
    "",
    " ",
    "Who's the keeper's daughter? They'll know, in 1874.",
    "  two  spaces,\ttabs\r\n\nand an end  ",
    "Café cafe\u0301 İSTANBUL ΟΔΟΣ \u212b ﬁne ½ Ａ\u0301",
    "灯台は島 한글 \u1112\u1161\u11ab\uac00\u11a7 паром",
    "\x01a\x00b\u200bc\ufffd\xa0d\u180e \u3000e\u2026\x01",
    "👩\u200d🚀🚀 o\u0345\u0301\u0323 \u1e69\u0323 \u2e43x\u07fd \u1c89\u32ff",
    "the  <mask> [MASK]</s>x <sep>  y NETS nets, bonnets",
    "a--b-c- " + "the" * 14,
]
QUESTION = "Who repairs the nets?"
CONTEXT = "The keeper's  daughter <mask> repairs them at the café."
WINDOW, STRIDE = 9, 2


def charsmap(rules: dict[str, str]) -> bytes:
    """SentencePiece's table, as a double array that gives each node a block of its own."""
    prefixes = sorted({key.encode()[:n] for key in rules for n in range(len(key.encode()) + 1)})
    block = {prefix: 256 * (index + 1) for index, prefix in enumerate(prefixes)}
    units = [0] * (256 * (len(prefixes) + 1))
    units[0] = block[b""] << 10
    for prefix in prefixes[1:]:
        place = block[prefix[:-1]] ^ prefix[-1]
        units[place] = (place ^ block[prefix]) << 10 | prefix[-1]
    replacements = b""
    for key, value in rules.items():
        units[block[key.encode()[:-1]] ^ key.encode()[-1]] |= 1 << 8
        units[block[key.encode()]] = 1 << 31 | len(replacements)
        replacements += value.encode() + b"\0"
    return struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + replacements


def train(model: Any, trainer: Any, normalizer: Any, pre_tokenizer: Any) -> Any:
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.train_from_iterator(CORPUS, trainer)
    return tokenizer


def families() -> dict[str, Any]:
    mask = AddedToken("<mask>", lstrip=True, special=True)
    roberta = {"special_tokens": ["<s>", "<pad>", "</s>", "<unk>", mask], "show_progress": False}
    bert = {"special_tokens": ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]}

    trainer = trainers.BpeTrainer(
        vocab_size=400, initial_alphabet=pre.ByteLevel.alphabet(), **roberta
    )
    bpe = train(models.BPE(), trainer, None, pre.ByteLevel(add_prefix_space=False))
    bpe.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), True, False)

    word_piece = train(
        models.WordPiece(unk_token="[UNK]", max_input_chars_per_word=40),
        trainers.WordPieceTrainer(vocab_size=260, show_progress=False, **bert),
        norm.BertNormalizer(),
        pre.BertPreTokenizer(),
    )
    word_piece.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))

    rules = {"\x01": "", "\t": " ", "\xa0": " ", "ﬁ": "fi", "½": "1/2", "e\u0301": "é", "Ａ": "A"}
    unigram = train(
        models.Unigram(),
        trainers.UnigramTrainer(vocab_size=180, unk_token="<unk>", **roberta),
        norm.Precompiled(charsmap(rules)),
        pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()]),
    )
    unigram.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> </s> $B </s>", [("<s>", 0), ("</s>", 2)]
    )
    return {"bpe": bpe, "word_piece": word_piece, "unigram": unigram}


def variants() -> list[tuple[str, str, dict[str, Any]]]:
    """A name, the family to start from, and the stages to replace in it."""
    normalizers = {
        "nfc": norm.NFC(),
        "nfd": norm.NFD(),
        "nfkc": norm.NFKC(),
        "nfkd_unaccented": norm.Sequence([norm.NFKD(), norm.StripAccents(), norm.Lowercase()]),
        "strip_prepend": norm.Sequence([norm.Strip(), norm.Prepend("> ")]),
        "replace": norm.Sequence([norm.Replace(Regex(" {2,}"), " "), norm.Replace("?", "!.")]),
        "bert_cased": norm.BertNormalizer(lowercase=False, handle_chinese_chars=False),
    }
    pre_tokenizers = {
        "whitespace": pre.Whitespace(),
        "punctuation": pre.Punctuation("contiguous"),
        "metaspace_first": pre.Metaspace(prepend_scheme="first", split=False),
        "metaspace_never": pre.Metaspace(prepend_scheme="never"),
        "split_inverted": pre.Split(Regex("[a-z]+"), "removed", invert=True),
        "split_empty_matches": pre.Split(Regex("e*"), "merged_with_next"),
    }
    for behavior in ("removed", "isolated", "merged_with_previous", "merged_with_next"):
        pre_tokenizers[f"split_{behavior}"] = pre.Split(Regex("[- e]"), behavior)
    template = processors.TemplateProcessing(
        "$A:1 two", "$B:0 two:2 $A:1", [{"id": "two", "ids": [2, 0], "tokens": ["</s>", "<s>"]}]
    )
    prefix_space = {
        "pre_tokenizer": pre.ByteLevel(add_prefix_space=True),
        "post_processor": processors.RobertaProcessing(("</s>", 2), ("<s>", 0), True, True),
    }
    added = [
        AddedToken("<sep>", rstrip=True, normalized=False),
        AddedToken("Nets", single_word=True, normalized=True),
        AddedToken("keep", normalized=False),
        AddedToken("keeper's", lstrip=True, normalized=False),
    ]
    trimming_template = processors.Sequence([processors.ByteLevel(trim_offsets=True), template])
    return [
        *((name, "bpe", {"normalizer": stage}) for name, stage in normalizers.items()),
        *((name, "unigram", {"pre_tokenizer": stage}) for name, stage in pre_tokenizers.items()),
        ("prefix_space", "bpe", prefix_space),
        ("bytes_unsplit", "bpe", {"pre_tokenizer": pre.ByteLevel(False, use_regex=False)}),
        ("template", "bpe", {"post_processor": trimming_template}),
        ("no_post_processor", "word_piece", {"post_processor": None}),
        ("added_tokens", "bpe", {"normalizer": norm.Lowercase(), "added_tokens": added}),
    ]


def with_stages(base: Any, stages: dict[str, Any]) -> Any:
    tokenizer = Tokenizer.from_str(base.to_str())
    for key, stage in stages.items():
        if key == "added_tokens":
            tokenizer.add_tokens(stage)
        else:
            setattr(tokenizer, key, stage)
    return tokenizer


def listing(encoding: Any) -> str:
    """Each token as id:begin-end."""
    return " ".join(
        f"{i}:{a}-{b}" for i, (a, b) in zip(encoding.ids, encoding.offsets, strict=True)
    )


def record(name: str, family: str, base: Any, stages: dict[str, Any]) -> dict[str, Any]:
    tokenizer = with_stages(base, stages)
    saved = json.loads(tokenizer.to_str())
    pair = tokenizer.encode(QUESTION, CONTEXT)
    case = {
        "name": name,
        "family": family,
        "stages": {key: saved[key] for key in stages},
        "singles": [listing(tokenizer.encode(text)) for text in TEXTS],
        "pair": listing(pair),
        "pair_type_ids": pair.type_ids,
        "bare_pair": listing(tokenizer.encode(QUESTION, CONTEXT, add_special_tokens=False)),
    }
    if not stages or name == "prefix_space":
        raw = with_stages(tokenizer, {"post_processor": None})
        context = raw.encode(CONTEXT)
        context.truncate(WINDOW, STRIDE)
        first = tokenizer.post_process(raw.encode(QUESTION), context)
        case["windows"] = [listing(window) for window in (first, *first.overflowing)]
    return case


def write_fixtures() -> None:
    bases = {}
    for family, trained in families().items():
        path = FIXTURES / family / "tokenizer.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(trained.to_str() + "\n", encoding="utf-8")
        bases[family] = Tokenizer.from_file(str(path))
    cases = [record(family, family, base, {}) for family, base in bases.items()]
    cases += [record(name, family, bases[family], stages) for name, family, stages in variants()]
    inputs = {
        "texts": TEXTS,
        "question": QUESTION,
        "context": CONTEXT,
        "window": WINDOW,
        "stride": STRIDE,
    }
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    (FIXTURES / "expected.json").write_text(
        f'{{"inputs": {json.dumps(inputs)},\n"cases": [\n{lines}\n]}}\n', encoding="utf-8"
    )


def class_probes() -> list[Callable[[str], bool]]:
    """A test for each bit of CharClass, lowest first."""

    def removed_by(normalizer: Any) -> Callable[[str], bool]:
        return lambda c: bool(normalizer.normalize_str(c) == "")

    punctuation, whitespace, nfkd = pre.Punctuation(), pre.Whitespace(), norm.NFKD()
    whole_grapheme = norm.Precompiled(charsmap({"a": "b"}))

    def normalizable(c: str) -> bool:
        # Any combining class makes a character trade places with one of the highest or lowest.
        return any(nfkd.normalize_str(text) != text for text in ("\u0345" + c, c + "\u0334"))

    return [
        removed_by(norm.Strip()),
        removed_by(norm.BertNormalizer(True, False, False, False)),
        removed_by(norm.BertNormalizer(False, False, True, False)),
        removed_by(norm.StripAccents()),
        lambda c: len(punctuation.pre_tokenize_str("a" + c)) == 2,
        removed_by(norm.Replace(Regex(r"\p{L}"), "")),
        removed_by(norm.Replace(Regex(r"\p{N}"), "")),
        lambda c: bool(whitespace.pre_tokenize_str("a" + c)[0][0] == "a" + c),
        normalizable,
        lambda c: bool(whole_grapheme.normalize_str("a" + c) == "b"),
    ]


def array(kind: str, name: str, values: list[int]) -> str:
    numbers = textwrap.fill(
        " ".join(f"0x{value:X}," for value in values),
        100,
        initial_indent="    ",
        subsequent_indent="    ",
    )
    return f"constexpr std::array<{kind}, {len(values)}> {name}{{\n{numbers}\n}};\n"


def write_tables() -> None:
    probes = class_probes()
    lowercase = norm.Lowercase()
    runs: list[int] = []
    recent: dict[int, int] = {}
    for code in (*range(0xD800), *range(0xE000, 0x110000)):
        bits = sum(probe(chr(code)) << bit for bit, probe in enumerate(probes))
        if not runs or runs[-1] & 0xFFF != bits:
            runs.append(code << 12 | bits)
        if (lower := lowercase.normalize_str(chr(code))) != chr(code).lower():
            recent[code] = ord(lower)
    (ROOT / "src/text/unicode_tables.inc").write_text(
        "// Written by tests/reference/make_tokenizer_fixtures.py --tables, from tokenizers "
        f"{tokenizers.__version__}.\n// clang-format off\n\n"
        "// The first code point of each run, then three hex digits for the run's CharClass bits.\n"
        + array("uint64_t", "class_runs", runs)
        + f"\n// Case pairs that are newer than Unicode {unicodedata.unidata_version}.\n"
        + array("char32_t", "recent_capitals", list(recent))
        + array("char32_t", "recent_small_letters", list(recent.values())),
        encoding="utf-8",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", action="store_true")
    if parser.parse_args().tables:
        write_tables()
    else:
        write_fixtures()
