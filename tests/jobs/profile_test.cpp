// --profile, and the speed that every run reports.
#include "job.hpp"
#include "lockstep/base/json.hpp"

namespace lockstep::testing {
namespace {

class Profile : public Job {
 protected:
  // Every step takes the same four windows.
  Json profile_of(const std::string& flags, const std::string& folder, int ranks = 0) const {
    train(same_steps_ + "--profile --output_dir " + folder + " " + flags, ranks);
    return read_json(at(folder) / "profile.json");
  }

  const std::string same_steps_ =
      "--max_train_samples 4 --per_device_train_batch_size 4 --max_steps 3 --save_strategy no "
      "--train_sampling_strategy sequential ";
};

double sum_of(const Json& rank, const std::string& kind, const std::string& field) {
  double sum = 0;
  for (const Json& op : rank["ops"]) sum += op["kind"] == kind ? op[field].get<double>() : 0;
  return sum;
}

TEST_F(Profile, CountsSixOperationsForEachTokenAndWeightOfAProduct) {
  const Json profile = profile_of("", "out");
  EXPECT_EQ(profile["steps"], 2);
  const double layers = number("out/config.json", "num_hidden_layers");
  const double weights = (layers * ((4 * 18 * 18) + (2 * 18 * 7))) + (18 * 2);
  const Json& rank = profile["ranks"][0];
  const double of_products = sum_of(rank, "products", "flops");
  EXPECT_EQ(of_products, 6 * weights * profile["tokens"].get<double>());
  EXPECT_EQ(profile["useful_flops"], of_products + sum_of(rank, "attention", "flops"));
  EXPECT_GE(rank["seconds_by_kind"]["the rest"], 0);
}

TEST_F(Profile, CountsTheSameUsefulWorkInEveryLayout) {
  const double alone = profile_of("", "one")["useful_flops"];
  const Json sharded = profile_of(
      "--per_device_train_batch_size 2 --zero_stage 3 --gradient_checkpointing", "sharded", 2);
  EXPECT_NEAR(sharded["useful_flops"], alone, 1e-9 * alone);
  EXPECT_GT(sum_of(sharded["ranks"][1], "communication", "bytes"), 0);

  const Json staged = profile_of("--pipeline_parallel_size 2", "staged", 2);
  EXPECT_EQ(staged["useful_flops"], alone);
  EXPECT_GT(sum_of(staged["ranks"][1], "waiting", "calls"), 0);
}

TEST_F(Profile, ChangesNoWeightAndIsOnlyWrittenWhenAskedFor) {
  profile_of("--zero_stage 1", "timed", 2);
  EXPECT_THAT(train(same_steps_ + "--zero_stage 1", 2), HasSubstr(" tokens a second, "));
  EXPECT_FALSE(fs::exists(at("out/profile.json")));
  EXPECT_EQ(weights("timed/model.safetensors"), weights("out/model.safetensors"));
}

}  // namespace
}  // namespace lockstep::testing
