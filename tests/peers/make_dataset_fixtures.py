"""Writes tests/data/fixtures/datasets with pyarrow and datasets, and what those two read there."""

import datetime
import decimal
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.parquet as pq

ROOT = Path(__file__).resolve().parents[2]
OUT = ROOT / "tests/data/fixtures/datasets"
Row = dict[str, Any]


def write_lines(name: str, rows: list[Row]) -> None:
    lines = [json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in rows]
    (OUT / name).write_text("".join(lines))


def write_every_type() -> None:
    words = ["Zoë", None, "", "語 🙂", "two\nlines"]
    lists = [[1, 2], [], None, [3, None], [4]]
    columns = {
        "text": pa.array(words),
        "large": pa.array(words, pa.large_string()),
        "view": pa.array(words, pa.string_view()),
        "coded": pa.array(["b", "a", None, "b", "b"]).dictionary_encode(),
        "flag": pa.array([True, False, None, True, False]),
        "small": pa.array([-128, 127, 0, None, 1], pa.int8()),
        "wide": pa.array([-(2**63), 2**63 - 1, 0, None, 1]),
        "unsigned": pa.array([2**64 - 1, 0, 1, None, 2], pa.uint64()),
        "half": pa.array([0.5, -2.0, None, 0.0, 1.25], pa.float32()).cast(pa.float16()),
        "single": pa.array([0.1, -2.0, None, 1e30, 3.0], pa.float32()),
        "double": pa.array([0.1, -2.0, None, 1e300, 3.0]),
        "nothing": pa.nulls(5),
        "day": pa.array([datetime.date(2024, 2, day) for day in range(25, 30)]),
        "price": pa.array([decimal.Decimal(f"{n}.50") for n in range(5)]),
        "list": pa.array(lists, pa.list_(pa.int32())),
        "long_list": pa.array(lists, pa.large_list(pa.int16())),
        "pair": pa.array([[n, n + 1] for n in range(5)], pa.list_(pa.uint8(), 2)),
        "nested": pa.array([{"a": words[n], "b": {"c": lists[n]}} for n in range(4)] + [None]),
        "map": pa.array([{"k": n} for n in range(5)], pa.map_(pa.string(), pa.int32())),
    }
    table = pa.table(columns)
    pq.write_table(
        table,
        OUT / "types.parquet",
        row_group_size=3,
        compression="zstd",
        write_statistics=False,
        write_page_checksum=True,
    )
    packed = pa.ipc.IpcWriteOptions(compression="lz4")
    with pa.ipc.new_file(OUT / "types.feather", table.schema, options=packed) as out:
        out.write_table(table, max_chunksize=3)
    with pa.ipc.new_stream(OUT / "types.arrow", table.schema) as out:
        out.write_table(table, max_chunksize=3)
    rows = pq.read_table(OUT / "types.parquet").to_pylist(maps_as_pydicts="strict")
    write_lines("types.jsonl", rows)


def write_questions() -> None:
    """Laid out as rajpurkar/squad is, with the training split in two shards."""
    rows = []
    for number, (who, what) in enumerate(
        [("Zoë", "a kite"), ("Ana", "two figs"), ("Ravi", "the map"), ("Lin", "a drum")] * 2
    ):
        context = f"On day {number} {who} carried {what} to the harbour."
        question, answer = [("Who went?", who), ("What was carried?", what)][number // 4]
        answers = {"text": [answer], "answer_start": [context.index(answer)]}
        rows.append(
            {"id": f"q{number}", "context": context, "question": question, "answers": answers}
        )
    for name, part in [
        ("train-00000-of-00002", rows[:3]),
        ("train-00001-of-00002", rows[3:6]),
        ("validation-00000-of-00001", rows[6:]),
    ]:
        datasets.Dataset.from_list(part).to_parquet(OUT / f"questions/plain_text/{name}.parquet")
    (OUT / "questions/README.md").write_text(
        "---\nconfigs:\n- config_name: plain_text\n  data_files:\n"
        "  - split: train\n    path: plain_text/train-*\n"
        "  - split: validation\n    path: plain_text/validation-*\n---\n"
        "Eight questions, written for these tests.\n"
    )
    write_lines("questions_train.jsonl", rows[:6])
    write_lines("questions_validation.jsonl", rows[6:])


def write_chats() -> None:
    rows: list[Row] = [
        {
            "messages": [
                {"role": "user", "content": f"What follows {n}?"},
                {"role": "assistant", "content": f"It is {n + 1}."},
            ]
        }
        for n in range(4)
    ]
    rows[1]["messages"][0]["name"] = "Ana"
    write_lines("chats.jsonl", rows)
    typed = datasets.Dataset(pa.Table.from_pylist(rows))
    splits = datasets.DatasetDict(train=typed, test=typed.select([3]))
    splits.save_to_disk(OUT / "chats", num_shards={"train": 2, "test": 1})
    as_json = datasets.Features(messages=datasets.List(datasets.Json()))
    datasets.Dataset.from_list(rows, as_json).to_parquet(OUT / "chats_as_json.parquet")
    fields = ["role", "content", "name"]
    by_field = [{key: [m.get(key) for m in row["messages"]] for key in fields} for row in rows]
    pq.write_table(pa.table({"messages": by_field}), OUT / "chats_by_field.parquet")


def write_pictures() -> None:
    """The images that Trainer was recorded on, with their classes in another order than sorted."""
    folder = ROOT / "tests/image_jobs/fixtures/images"
    paths = sorted(folder.glob("*/*"), key=str)
    names = sorted({path.parent.name for path in paths}, reverse=True)
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=names))
    images = [{"bytes": path.read_bytes(), "path": path.name} for path in paths]
    labels = [names.index(path.parent.name) for path in paths]
    pictures = datasets.Dataset.from_dict({"image": images, "label": labels}, features)
    pictures.to_parquet(OUT / "pictures/train.parquet")
    hidden = datasets.Dataset.from_dict({"image": images[:2], "label": [-1, -1]}, features)
    hidden.to_parquet(OUT / "pictures/test.parquet")
    links = [{"bytes": None, "path": path} for path in ["in/a.png", "../out.png"]]
    table = pa.table({"img": pa.array(links, datasets.Image()()), "kind": ["a", "b"]})
    pq.write_table(table, OUT / "linked_pictures.parquet")


CARD = """---
configs:
- config_name: first
  data_files:
  - split: train
    path: [b/*.csv, a/**]
  - split: held_out
    path: "**/x[0-9].csv"
- config_name: second
  data_dir: b
  default: true
- config_name: third
  data_files: ./a/*.csv
---
"""
CARDED = ["a/1.csv", "a/deep/2.csv", "a/.3.csv", "b/dev.csv", "b/train.csv", "c/d/x1.csv"]
LAYOUTS: list[tuple[list[str], str]] = [
    (["b.csv", "a.csv", "sub/c.csv", ".hidden.csv", "__MACOSX/a.csv", "dataset_infos.json"], ""),
    (["train.jsonl", "dev.jsonl", "test.jsonl", "notes.jsonl", "contest.jsonl"], ""),
    (["my-train-2.csv", "train_10.csv", "train_2.csv", "2024val.csv", "pretrain.csv"], ""),
    (["training.csv", "train.csv", "eval.csv", "Test.csv"], ""),
    (["x/train/a.csv", "x/train/test.csv", "x/valid_1/b.csv", "test.csv"], ""),
    (["data/train-00000-of-00001-ab.csv", "data/extra-00000-of-00001.csv", "test.csv"], ""),
    (["train.jsonl.gz", "train2.jsonl.gz", "train.txt", "test.jsonl.gz"], ""),
    (["train, {1}.csv", "train [2].csv", "trainer.csv"], ""),
    *[([*CARDED, "README.md"], config) for config in ["", "first", "third"]],
]


def splits_of(files: list[str], config: str) -> dict[str, list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(CARD if name == "README.md" else "{}")
        builder = datasets.load_dataset_builder(scratch, config or None, cache_dir=scratch + "/.c")
        return {
            str(split): [str(Path(file).relative_to(folder)) for file in found]
            for split, found in builder.config.data_files.items()
        }


def main() -> None:
    datasets.disable_progress_bars()
    shutil.rmtree(OUT, ignore_errors=True)
    for folder in ["questions/plain_text", "pictures"]:
        (OUT / folder).mkdir(parents=True)
    write_every_type()
    write_questions()
    write_chats()
    write_pictures()
    (OUT / "layouts.md").write_text(CARD)
    write_lines(
        "layouts.jsonl",
        [{"files": f, "config": config, "splits": splits_of(f, config)} for f, config in LAYOUTS],
    )


if __name__ == "__main__":
    main()
