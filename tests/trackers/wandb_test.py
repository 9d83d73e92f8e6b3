"""The wandb package's own reader on the run files, and its client against a stand-in server."""

import base64
import hashlib
import json
import re
import shlex
import shutil
import socket
import unittest
from pathlib import Path

from stand_in import StandIn

from jobs import Entry, JobTest, tracker_name

FLAGS = "--report_to wandb --eval_strategy steps --eval_steps 4 --save_steps 4 "


def rows_of(entries: list[Entry]) -> list[Entry]:
    """As Trainer's WandbCallback, which keeps the totals of training for the summary."""
    rows = []
    for entry in entries:
        names = ["epoch"] if "train_runtime" in entry else entry.keys() - {"step"}
        values = {tracker_name(name): entry[name] for name in names}
        rows.append(values | {"train/global_step": entry["step"]})
    return rows


def without_times(rows: list[Entry]) -> list[Entry]:
    return [
        {name: value for name, value in row.items() if not name.startswith(("_", "throughput/"))}
        for row in rows
    ]


def files_in(folder: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in folder.iterdir()}


class WandbTest(JobTest):
    def setUp(self) -> None:
        super().setUp()
        self.server = self.enterContext(StandIn())
        self.addCleanup(self.server.shutdown)
        # The client contacts the stand-in and nothing else.
        self.environment |= {
            "WANDB_BASE_URL": self.server.url,
            "WANDB_ERROR_REPORTING": "false",
            "WANDB_API_KEY": "0" * 40,
        }

    def run_files(self, folder: str = "out") -> list[Path]:
        return sorted((self.folder / folder).glob("wandb/offline-run-*/run-*.wandb"))

    def records(self, file: Path) -> dict[str, list[Entry]]:
        by_type: dict[str, list[Entry]] = {}
        for line in self.run_program(
            ["wandb", "leet", "inspect", "--json", str(file)]
        ).splitlines():
            record = json.loads(line)
            by_type.setdefault(record["type"], []).append(record[record["type"]])
        return by_type

    def run_printed_command(self, log: str) -> None:
        (command,) = re.findall(r"to upload the run.*: (wandb sync .*)", log)
        self.run_program(shlex.split(command))

    def assert_complete(self, rows: list[Entry]) -> None:
        self.assertEqual([row["_step"] for row in rows], list(range(len(rows))))
        self.assertEqual(without_times(rows), rows_of(self.history_and_results()))

    def received_artifacts(self) -> dict[str, dict[str, bytes]]:
        """The files of each that was committed, by its last alias before "latest"."""
        received = {}
        for number, artifact in enumerate(self.server.artifacts):
            if not artifact.get("committed"):
                continue
            manifest = json.loads(self.server.uploads[f"{number}/wandb_manifest.json"])
            self.assertEqual(manifest["storagePolicyConfig"]["storageLayout"], "V2")
            files = {name: self.server.uploads[f"{number}/{name}"] for name in manifest["contents"]}
            listing = "wandb-artifact-manifest-v1\n"
            for name, contents in sorted(files.items()):
                digest = base64.b64encode(hashlib.md5(contents).digest()).decode()
                self.assertEqual(manifest["contents"][name]["digest"], digest)
                listing += f"{name}:{digest}\n"
            self.assertEqual(artifact["digest"], hashlib.md5(listing.encode()).hexdigest())
            received[artifact["aliases"][-2]["alias"]] = files
        return received


class RunFiles(WandbTest):
    def test_every_value_and_variable_comes_back_from_a_file_of_many_blocks(self) -> None:
        notes = 'Zo\u00eb said "<b>".\n' * 4000  # A record that spans three blocks.
        self.environment |= {
            "WANDB_DIR": "elsewhere",
            "WANDB_RUN_ID": "my-id",
            "WANDB_NAME": "first try",
            "WANDB_PROJECT": "answers",
            "WANDB_ENTITY": "lab",
            "WANDB_RUN_GROUP": "tiny",
            "WANDB_JOB_TYPE": "tuning",
            "WANDB_TAGS": "qa, small",
            "WANDB_NOTES": notes,
        }
        self.train(FLAGS + "--max_steps 120 --eval_steps 50 --save_strategy no")
        (file,) = self.run_files("elsewhere")
        records = self.records(file)
        (run,) = records["run"]
        config = run.pop("config")["update"]
        del run["start_time"]
        self.assertEqual(
            run,
            {
                "run_id": "my-id",
                "display_name": "first try",
                "project": "answers",
                "entity": "lab",
                "run_group": "tiny",
                "job_type": "tuning",
                "tags": ["qa", "small"],
                "notes": notes,
                "host": socket.gethostname(),
            },
        )
        flags = {"learning_rate": 1e-3, "max_steps": 120, "fp16": False, "report_to": ["wandb"]}
        for name, value in (self.read_json("config.json") | flags).items():
            self.assertEqual(config[name], value, name)
        self.assert_complete([history["item"] for history in records["history"]])
        summary = {k: v for change in records["summary"] for k, v in change["update"].items()}
        for name, value in self.read_json("all_results.json").items():
            self.assertEqual(
                summary[name if name.startswith(("train", "total")) else tracker_name(name)], value
            )
        self.assertEqual([end["exit_code"] for end in records["exit"]], [0])

    def test_a_run_that_is_killed_can_be_read_and_its_resume_has_each_step_once(self) -> None:
        self.environment["WANDB_LOG_MODEL"] = "checkpoint"
        self.train_until_killed(FLAGS, steps=24)
        (file,) = self.run_files()
        self.assertNotIn("exit", self.records(file))
        for checkpoint in self.out.glob("checkpoint-*"):
            if checkpoint.name != "checkpoint-4":
                shutil.rmtree(checkpoint)

        self.train(FLAGS + "--max_steps 9 --learning_rate 5e-3 --resume_from_checkpoint true")
        self.assertEqual(self.run_files(), [file])
        records = self.records(file)
        self.assert_complete([history["item"] for history in records["history"]])
        self.assertEqual(
            [artifact["aliases"][-2] for artifact in records["artifact"]],
            [f"checkpoint_global_step_{step}" for step in (4, 8, 9)] + ["final_model"],
        )
        (kept,) = self.out.glob("wandb/artifacts/*/checkpoint-8")
        self.assertEqual(files_in(kept), files_in(self.out / "checkpoint-8"))

    def test_another_run_with_the_same_id_leaves_the_file_of_the_first(self) -> None:
        self.environment |= {"WANDB_DIR": ".", "WANDB_RUN_ID": "same"}
        self.train("--report_to wandb --max_steps 2")
        (first,) = self.run_files(".")
        contents = first.read_bytes()
        self.evaluate("--report_to wandb")
        self.assertEqual(len(self.run_files(".")), 2)
        self.assertEqual(first.read_bytes(), contents)


class Uploads(WandbTest):
    def test_the_printed_command_sends_the_run_and_checkpoints_that_rotation_removed(self) -> None:
        self.train(FLAGS + "--max_steps 12 --report_to none --output_dir unrotated")
        self.environment["WANDB_LOG_MODEL"] = "checkpoint"
        self.out = self.folder / "it's"
        log = self.train(FLAGS + "--max_steps 12 --save_total_limit 1 --output_dir it's")
        self.assertEqual(self.server.run, {})
        self.assertFalse((self.out / "checkpoint-4").exists())

        self.run_printed_command(log)
        self.assert_complete(self.server.lines("wandb-history.jsonl"))
        summary = self.server.lines("wandb-summary.json")[-1]
        self.assertEqual(summary["train_loss"], self.read_json("all_results.json")["train_loss"])
        self.assertEqual(json.loads(self.server.run["config"])["max_steps"], {"value": 12})
        self.assertEqual(self.server.ending["exitcode"], 0)
        received = self.received_artifacts()
        self.assertEqual(len(received), 4)
        self.assertEqual(
            received["checkpoint_global_step_12"], files_in(self.out / "checkpoint-12")
        )
        self.assertEqual(
            received["checkpoint_global_step_4"]["model.h5"],
            (self.folder / "unrotated/checkpoint-4/model.h5").read_bytes(),
        )
        self.assertIn("model.safetensors", received["final_model"])
        for name, contents in received["final_model"].items():
            self.assertEqual(contents, (self.out / name).read_bytes())

    def test_online_mode_uploads_frees_the_artifacts_and_leaves_home_alone(self) -> None:
        self.environment |= {"WANDB_MODE": "online", "WANDB_LOG_MODEL": "end"}
        self.assertIn("wandb: uploaded run", self.train(FLAGS + "--max_steps 5"))
        self.assert_complete(self.server.lines("wandb-history.jsonl"))
        (files,) = self.received_artifacts().values()
        self.assertEqual(files["model.safetensors"], (self.out / "model.safetensors").read_bytes())
        self.assertEqual(list(self.out.glob("wandb/artifacts/*/*/*")), [])
        self.assertEqual(list(self.home.iterdir()), [])

    def test_an_artifact_that_the_server_refuses_is_warned_of_and_can_be_sent_later(self) -> None:
        self.environment |= {"WANDB_MODE": "online", "WANDB_LOG_MODEL": "end"}
        self.server.refused = "CreateArtifactFiles"
        log = self.train(FLAGS + "--max_steps 2")
        self.assertRegex(log, "warning: wandb sync did not upload all.*the storage is full")
        self.server.refused = ""
        self.run_printed_command(log)
        self.assertEqual(list(self.received_artifacts()), ["final_model"])

    def test_a_server_that_never_answers_holds_the_job_only_until_the_deadline(self) -> None:
        self.environment["WANDB_MODE"] = "online"
        with self.server.lock:
            log = self.train(FLAGS + "--max_steps 2 --wandb_sync_timeout 3")
        self.assertIn("warning: wandb sync was stopped at its timeout", log)
        self.run_printed_command(log)
        self.assert_complete(self.server.lines("wandb-history.jsonl"))

    def test_a_trial_of_a_sweep_is_a_run_of_its_group_with_an_id_of_its_own(self) -> None:
        self.environment |= {"WANDB_MODE": "online", "WANDB_RUN_ID": "shared"}
        grid = {"method": "grid", "name": "rates", "parameters": {"lr": {"values": [0.25]}}}
        self.sweep(grid, "--report_to wandb --max_steps 2")
        run = self.server.run
        self.assertEqual((run["groupName"], run["displayName"]), ("rates", "trial-001"))
        self.assertNotEqual(run["name"], "shared")
        self.assertEqual(json.loads(run["config"])["lr"], {"value": 0.25})


class Agent(WandbTest):
    def test_wandb_agent_runs_a_trial_and_its_server_gets_the_score(self) -> None:
        parameters = {"epochs": 2, "batch_size": 12, "learning_rate": 1e-05, "do_eval": True}
        wrapped = {name: {"value": value} for name, value in parameters.items()}
        command = self.command("--output_dir out/$WANDB_RUN_ID")
        self.server.sweep = {"command": [*command, "${args}"]}
        self.server.trials = [{"type": "run", "run_id": "ab12", "program": "", "args": wrapped}]
        self.run_program(["wandb", "agent", "--count", "1", "lab/answers/search"])

        self.out /= "ab12"
        self.assertEqual(self.read_json("trainer_state.json")["global_step"], 4)
        run = self.server.run
        self.assertEqual(
            [run[name] for name in ("entity", "project", "sweep", "name")],
            ["lab", "answers", "search", "ab12"],
        )
        config = json.loads(run["config"])
        self.assertEqual({name: config[name] for name in wrapped}, wrapped)
        self.assertEqual(
            self.server.lines("wandb-summary.json")[-1]["eval/f1"],
            self.read_json("eval_results.json")["eval_f1"],
        )
        self.assert_complete(self.server.lines("wandb-history.jsonl"))


if __name__ == "__main__":
    unittest.main()
