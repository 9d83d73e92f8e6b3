"""TensorBoard's own readers on the event files."""

import shutil
import struct
import unittest

from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator

from jobs import Entry, JobTest, tracker_name

Curves = dict[str, list[tuple[int, float]]]
FLAGS = "--report_to tensorboard --eval_strategy steps --eval_steps 4 --save_steps 4 "


def curves_of(entries: list[Entry]) -> Curves:
    curves: Curves = {}
    for entry in entries:
        for name, value in entry.items():
            tag = tracker_name(name)
            is_repeat = tag in curves and curves[tag][-1][0] == entry["step"]
            if name == "step" or (name == "epoch" and is_repeat):
                continue
            (single,) = struct.unpack("f", struct.pack("f", value))
            curves.setdefault("final/" * is_repeat + tag, []).append((entry["step"], single))
    return curves


class EventFiles(JobTest):
    def events(self) -> str:
        (folder,) = (self.out / "runs").iterdir()
        return str(folder)

    def read(self, folder: str) -> Curves:
        reader = event_accumulator.EventAccumulator(folder, size_guidance={"scalars": 0}).Reload()
        return {
            tag: [(point.step, point.value) for point in reader.Scalars(tag)]
            for tag in reader.Tags()["scalars"]
        }

    def assert_complete(self, curves: Curves) -> None:
        for unit in ("samples", "tokens"):
            speeds = curves.pop(f"throughput/{unit}_per_second")
            self.assertEqual([step for step, _ in speeds], [s for s, _ in curves["train/loss"]])
        self.assertEqual(curves, curves_of(self.history_and_results()))

    def test_every_value_comes_back_and_the_best_model_leaves_the_curve_alone(self) -> None:
        self.train(
            FLAGS + "--max_steps 12 --logging_dir board --load_best_model_at_end "
            "--validation_file inputs/qa/train.json --greater_is_better true"
        )
        curves = self.read(str(self.folder / "board"))
        self.assertNotEqual(curves["eval/loss"][-1], curves["final/eval/loss"][-1])
        self.assert_complete(curves)

    def test_steps_that_a_kill_lost_leave_the_files_and_a_board_that_is_watching(self) -> None:
        self.train_until_killed(FLAGS, steps=24)
        watching = plugin_event_accumulator.EventAccumulator(self.events()).Reload()
        self.assertGreater(len(watching.Tensors("train/loss")), 12)
        for checkpoint in self.out.glob("checkpoint-*"):
            if checkpoint.name != "checkpoint-4":
                shutil.rmtree(checkpoint)

        self.train(FLAGS + "--max_steps 9 --learning_rate 5e-3 --resume_from_checkpoint true")
        curves = self.read(self.events())
        self.assertEqual([step for step, _ in curves["train/loss"]], list(range(1, 10)))
        seen = watching.Reload().Tensors("train/loss")
        self.assertEqual(
            [(point.step, point.tensor_proto.float_val[0]) for point in seen], curves["train/loss"]
        )
        self.assert_complete(curves)

    def test_an_evaluation_into_the_same_folder_hides_nothing(self) -> None:
        self.train("--report_to tensorboard --logging_dir board --max_steps 3")
        self.evaluate("--report_to tensorboard --logging_dir board")
        reader = plugin_event_accumulator.EventAccumulator(str(self.folder / "board")).Reload()
        self.assertEqual([point.step for point in reader.Tensors("train/loss")], [1, 2, 3])
        self.assertEqual([point.step for point in reader.Tensors("eval/loss")], [0])

    def test_each_trial_of_a_sweep_is_a_run_of_the_board(self) -> None:
        grid = {"method": "grid", "parameters": {"max_steps": {"values": [1, 2]}}}
        self.sweep(grid, "--report_to tensorboard --logging_dir board")
        runs = sorted((self.folder / "board").iterdir())
        self.assertEqual([len(self.read(str(run))["train/loss"]) for run in runs], [1, 2])


if __name__ == "__main__":
    unittest.main()
