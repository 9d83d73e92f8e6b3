#include <omp.h>

#include "model_rig.hpp"
#include "support/counted_new.hpp"

namespace lockstep::testing {
namespace {

void expect_no_allocation(const std::string& name, const ModelRigOptions& options,
                          const std::string& batch_name = "") {
  omp_set_num_threads(1);  // oneDNN allocates whenever it shares a product among threads.
  const Device device(Hardware::host);
  ModelRig rig(device, name, options);
  const Batch batch = fixture_batch(batch_name.empty() ? name : batch_name);
  std::vector<float> losses = rig.train(batch).losses;
  const PassSettings settings{.training = true, .losses = host_view(losses)};
  UnitRunner runner(rig.model, *device.launcher, dry_run(rig.model, batch, settings));
  const auto calls_in_a_step = [&] {
    const int64_t before = calls_of_new;
    runner.forward_all(batch, settings);
    for (int unit = static_cast<int>(rig.model.units.size()); unit-- > 0;) runner.backward(unit);
    return calls_of_new - before;
  };
  EXPECT_GT(calls_in_a_step(), 0);
  EXPECT_EQ(calls_in_a_step(), 0);
}

TEST(SteadyStep, OfALlamaWithAdaptersCallsNoAllocator) {
  TuningOptions options = adapter_options("llama-untied");
  options.lora_dropout = 0.1;
  expect_no_allocation("llama-untied", {.tuning = options, .dtype = DType::bf16});
}

TEST(SteadyStep, OfAT5CallsNoAllocator) {
  for (const char* name : t5_fixtures) expect_no_allocation(name, {"dropout_rate=0.1"});
}

TEST(SteadyStep, OfATranslatorCallsNoAllocator) {
  expect_no_allocation("translators/bridged", {"dropout=0.1"}, "translators");
}

}  // namespace
}  // namespace lockstep::testing
