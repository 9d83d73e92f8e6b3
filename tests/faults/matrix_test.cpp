// Each fault, in each phase, on rank 0 and on another, in each layout. LOCKSTEP_FAULT_CELLS says
// how many cells to take, by LOCKSTEP_FAULT_SEED; LOCKSTEP_FAULT_ONLY keeps those whose name holds
// it.
#include <algorithm>
#include <map>
#include <random>

#include "fault_job.hpp"

namespace lockstep::testing {
namespace {

using ::testing::ContainsRegex;

// Evaluations and saves at steps 2, 4, 6 and 8. The first is the best, so the final load reads an
// old checkpoint, and step 6's save removes step 4's.
const std::string matrix_flags =
    "--max_steps 8 --eval_strategy steps --eval_steps 2 --save_steps 2 --save_total_limit 2" +
    first_is_best;

const Layout sweep_layout{"sweep", 4, "--ranks_per_trial 2 --zero_stage 1"};

struct Place {
  std::string name;
  std::string point;
  int visit = 1;
  std::string phase;              // As messages name it.
  std::string point_in_mpi = {};  // For some kills and freezes.
};

const std::vector<Place> places{{"start-up", "start-up", 1, "start-up", "mpi-init"},
                                {"data", "data", 1, "reading the data"},
                                {"step", "step", 5, "training at step 5"},
                                {"evaluation", "evaluation", 3, "evaluation"},
                                {"save", "save", 4, "saving a checkpoint"},
                                {"rotation", "rotation", 3, "removing old checkpoints"},
                                {"final-load", "final-load", 1, "loading the best model"},
                                {"teardown", "teardown", 1, "teardown", "mpi-finalize"}};

// The forms that each fault takes; a cell draws one.
const std::map<std::string, std::vector<std::string>> fault_forms{
    {"kill", {"kill", "crash"}},
    {"freeze", {"freeze", "hang"}},
    {"exception", {"exception"}},
    {"stop", {"stop"}},
    {"disk",
     {"enospc-write", "enospc-fsync", "enospc-close", "edquot-write", "edquot-fsync",
      "edquot-close"}}};

struct Cell {
  Layout layout;
  Place place;
  std::string family;
  Fault fault;
  bool in_background = true;

  bool is_sweep() const { return layout.name == sweep_layout.name; }
  bool is_in_mpi() const { return fault.point.starts_with("mpi-"); }
  std::string name() const {
    return fmt::format("{}.{}.{}.rank{}.{}.{}", layout.name, fault.kind, fault.point, fault.rank,
                       fault.visit, in_background ? "background" : "blocking");
  }

  // A sweep outlives a trial whose ranks agree that it has failed, and tries it again next time.
  bool fails_only_a_trial() const {
    if (!is_sweep()) return false;
    if (family == "disk") return fault.rank != 0;  // Rank 0 writes the sweep's own files too.
    return family == "exception" &&
           (place.name == "data" || place.name == "save" || fault.point == "removal");
  }

  int code() const {
    if (fault.kind == "kill") return 137;
    if (fault.kind == "crash") return 139;
    if (fault.kind == "stop") return place.name == "teardown" ? 0 : 75;
    return fails_only_a_trial() ? 0 : 1;
  }

  // What the job must say.
  std::string pattern() const {
    const std::string rank = fmt::format("rank {} on [^ ]+ ", fault.rank);
    if (fault.kind == "kill") return fmt::format("rank {} with PID", fault.rank);
    if (fault.kind == "stop") return code() == 0 ? "saved the final model|finished" : "stopped ";
    const std::string others = is_in_mpi() ? "" : ".*\n  rank [0-9] on [^ ]+ waiting for ";
    if (fault.kind == "freeze") {
      return rank + (is_in_mpi() ? "is stopped" : "has not answered") + others;
    }
    if (family == "disk") {
      return "/[^ ]+: cannot write: " +
             system_message(fault.kind.starts_with("enospc") ? ENOSPC : EDQUOT);
    }
    if (family == "exception") {
      // Only a run's first rank removes checkpoints, so that message names none.
      return (fault.point == "removal" ? "" : rank + "[^\n]*") + "the injected exception";
    }
    if (fault.kind == "hang") {
      return rank + "has made no progress for [0-9]+ s in " + place.phase + others;
    }
    // Before MPI has started, only the launcher knows; beside a background save, training goes on.
    if (fault.point == "mpi-init") return fmt::format("rank {} with PID", fault.rank);
    return rank + "crashed with SIGSEGV in " + (place.name == "save" ? "" : place.phase);
  }
};

Cell draw_cell(const Layout& layout, const Place& place, const std::string& family, int rank,
               std::mt19937& random) {
  const std::vector<std::string>& forms = fault_forms.at(family);
  Cell cell{
      layout, place, family, {rank, place.point, place.visit, forms[random() % forms.size()]}};
  cell.in_background = random() % 2 == 0;
  const bool ends_or_holds = family == "kill" || family == "freeze";
  if (random() % 2 == 0 && ends_or_holds && !place.point_in_mpi.empty()) {
    cell.fault.point = place.point_in_mpi;
  }
  // Rank 0 is caught halfway through the deletion.
  if (place.name == "rotation" && rank == 0) cell.fault = {0, "removal", 1, cell.fault.kind};
  // A sweep reads the data once before its trials.
  if (place.name == "data" && cell.is_sweep()) cell.fault.visit = 2;
  return cell;
}

std::vector<Cell> all_cells(std::mt19937& random) {
  std::vector<Layout> layouts = training_layouts;
  layouts.push_back(sweep_layout);
  std::vector<Cell> cells;
  for (const Layout& layout : layouts) {
    for (const Place& place : places) {
      for (const auto& [family, forms] : fault_forms) {
        if (family == "disk" && place.name == "teardown") continue;  // Nothing more is written.
        for (const int rank : {0, layout.ranks / 2}) {
          cells.push_back(draw_cell(layout, place, family, rank, random));
        }
      }
    }
  }
  return cells;
}

std::vector<Cell> chosen_cells() {
  std::mt19937 random(setting_or("LOCKSTEP_FAULT_SEED", 1));
  std::vector<Cell> cells = all_cells(random);
  std::ranges::shuffle(cells, random);
  if (const char* const only = std::getenv("LOCKSTEP_FAULT_ONLY")) {
    std::erase_if(cells,
                  [&](const Cell& cell) { return cell.name().find(only) == std::string::npos; });
  }
  cells.resize(std::min<size_t>(cells.size(), setting_or("LOCKSTEP_FAULT_CELLS", 12)));
  return cells;
}

class FaultMatrix : public FaultJob {
 protected:
  FaultMatrix() {
    folder_.write("sweep.yaml",
                  "method: grid\nparameters:\n  weight_decay:\n    values: [0, 0.5]\n");
  }

  std::string line_of(const Layout& layout, const std::string& folder, int seconds,
                      bool in_background) const {
    const std::string line = small_run(
        folder, seconds,
        fmt::format("{} {} --background_save {}", matrix_flags, layout.flags, in_background));
    return layout.name == sweep_layout.name ? as_sweep(line) : line;
  }

  static std::vector<fs::path> runs_in(const Cell& cell, const fs::path& folder) {
    if (!cell.is_sweep()) return {folder};
    return {folder / "trial-001", folder / "trial-002"};
  }

  // The final model is step 2's, so only the last checkpoint shows that training resumed exactly.
  std::string results_of(const Cell& cell, const fs::path& folder) const {
    std::string bytes;
    for (const fs::path& run : runs_in(cell, folder)) {
      EXPECT_THAT(checkpoints(run), ElementsAre(2, 8));
      for (const char* file :
           {"model.safetensors", "checkpoint-8/model.h5", "checkpoint-8/optimizer.h5"}) {
        bytes += text(run / file);
      }
    }
    return bytes;
  }

  // Starting again would give the same weights too.
  void resume(const Cell& cell, const fs::path& folder) const {
    std::vector<fs::path> saved = runs_in(cell, folder);
    std::erase_if(saved, [&](const fs::path& run) { return checkpoints(run).empty(); });
    const std::string log =
        succeed(line_of(cell.layout, folder, 60, cell.in_background), launch_of(cell.layout.ranks));
    for (const fs::path& run : saved) {
      // A trial's log holds both commands.
      const std::string lines = cell.is_sweep() ? text(run / "train.log") : log;
      EXPECT_EQ(count_of(lines, "step 1/8 "), cell.is_sweep() ? 1 : 0) << lines;
    }
  }

  void check(const Cell& cell) const {
    const std::string folder = cell.name();
    SCOPED_TRACE(folder);
    const Layout& layout = cell.layout;
    const int timeout = setting_or("LOCKSTEP_FAULT_TIMEOUT", 5);
    const Outcome outcome = run_with(line_of(layout, folder, timeout, cell.in_background),
                                     launch_with(cell.fault, layout.ranks), folder, timeout);
    EXPECT_THAT(outcome.codes, ElementsAre(cell.code())) << outcome.out << outcome.err;
    EXPECT_THAT(cell.code() == 0 ? outcome.out : outcome.err, ContainsRegex(cell.pattern()));

    resume(cell, folder);
    EXPECT_TRUE(results_of(cell, folder) == results_of(cell, layout.name));
    for (const fs::path& entry : fs::recursive_directory_iterator(at(folder))) {
      EXPECT_FALSE(entry.filename().string().starts_with('.')) << entry;
    }
    fs::remove_all(at(folder));
  }
};

TEST_F(FaultMatrix, EveryJobEndsInTimeWithItsStatusAndResumesToTheSameWeights) {
  const std::vector<Cell> cells = chosen_cells();
  ASSERT_FALSE(cells.empty());
  for (const Cell& cell : cells) {
    const Layout& layout = cell.layout;
    if (fs::exists(at(layout.name))) continue;
    succeed(line_of(layout, layout.name, 60, true), launch_of(layout.ranks));
  }
  side_by_side(static_cast<int>(cells.size()), [&](int index) { check(cells[index]); });
  fmt::print("{} cells\n", cells.size());
}

}  // namespace
}  // namespace lockstep::testing
