#include "wandb_records.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <protozero/pbf_writer.hpp>

#include "lockstep/base/json.hpp"
#include "md5.hpp"
#include "trackers.hpp"

namespace lockstep {
namespace {

using protozero::pbf_writer;

// Field numbers, by message.
namespace of_record {
constexpr int history = 2, summary = 3, artifact = 8, metric = 12, run = 17, exit = 18, final = 20,
              preempting = 23;
}
namespace of_run {
constexpr int id = 1, entity = 2, project = 3, config = 4, group = 6, job_type = 7, name = 8,
              notes = 9, tags = 10, sweep_id = 12, host = 13, start_time = 17;
}
namespace of_item {
constexpr int in_list = 1, key = 1, value_json = 16;
}
namespace of_metric {
constexpr int name = 1, glob_name = 2, step_metric = 4, options = 6, step_sync = 1, defined = 3;
}
namespace of_artifact {
constexpr int run_id = 1, project = 2, entity = 3, type = 4, name = 5, digest = 6, metadata = 8,
              aliases = 11, manifest = 12, finalize = 14, client_id = 15, sequence_client_id = 16;
}
namespace of_manifest {
constexpr int version = 1, storage_policy = 2, policy_config = 3, contents = 4;
constexpr int config_key = 1, config_json = 2;
constexpr int path = 1, digest = 2, size = 4, local_path = 6, skip_cache = 8;
}  // namespace of_manifest
constexpr int timestamp_seconds = 1, history_step = 2, step_number = 1, exit_code = 1,
              exit_runtime = 2;

constexpr const char* x_axis = "train/global_step";

template <class Fill>
std::string record_of(int kind, const Fill& fill) {
  std::string body;
  pbf_writer writer(body);
  fill(writer);
  std::string record;
  pbf_writer(record).add_message(kind, body);
  return record;
}

std::string empty_record(int kind) {
  return record_of(kind, [](pbf_writer& /*message*/) {});
}

// A reader refuses a whole record for one string that is not UTF-8.
void add_text(pbf_writer& message, int field, std::string_view text) {
  if (!text.empty()) message.add_string(field, mended_utf8(text));
}

void add_items(pbf_writer& message, const JsonValues& values) {
  for (const auto& [key, value] : values) {
    pbf_writer item(message, of_item::in_list);
    add_text(item, of_item::key, key);
    add_text(item, of_item::value_json, value);
  }
}

// In Python's JSON, which has words for what is not finite.
std::string number_json(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return fmt::format("{}", value);
}

std::string axis_record(int field, const char* name, int option) {
  return record_of(of_record::metric, [&](pbf_writer& metric) {
    metric.add_string(field, name);
    if (field == of_metric::glob_name) metric.add_string(of_metric::step_metric, x_axis);
    pbf_writer(metric, of_metric::options).add_bool(option, true);
  });
}

std::string artifact_name(const WandbSettings& settings) {
  std::string name = "model-" + (settings.name.empty() ? settings.id : settings.name);
  const auto is_refused = [](unsigned char letter) {
    return std::isalnum(letter) == 0 && letter != '_' && letter != '.';
  };
  std::ranges::replace_if(name, is_refused, '-');
  return name.substr(0, 128);
}

std::vector<std::string> aliases_of(const Artifact& artifact) {
  if (artifact.is_final) return {"final_model", "latest"};
  return {"epoch_" + Json(std::round(artifact.epoch * 100) / 100).dump(),
          fmt::format("checkpoint_global_step_{}", artifact.step), "latest"};
}

// A checkpoint's are the last values up to its step. The final model's weights may be from any
// step.
std::string metadata_of(const Artifact& artifact, Observations all) {
  Json metadata{{x_axis, artifact.step}};
  if (artifact.is_final) metadata["final_model"] = true;
  for (const Observation& observation : all) {
    if (observation.entry.step > artifact.step) break;
    if (observation.result_of.empty() == artifact.is_final) continue;
    for (const auto& [name, value] : observation.entry.metrics)
      metadata[tracker_name(name)] = value;
  }
  return metadata.dump();
}

std::string digest_of(const Artifact& artifact) {
  Md5 sum;
  sum.add("wandb-artifact-manifest-v1\n");
  for (const Artifact::Member& member : artifact.members) {
    sum.add(fmt::format("{}:{}\n", member.name, member.md5));
  }
  return sum.in_hex();
}

void add_manifest(pbf_writer& message, const Artifact& artifact, const fs::path& folder) {
  pbf_writer manifest(message, of_artifact::manifest);
  manifest.add_int32(of_manifest::version, 1);
  manifest.add_string(of_manifest::storage_policy, "wandb-storage-policy-v1");
  {
    // A download finds the files by this.
    pbf_writer config(manifest, of_manifest::policy_config);
    config.add_string(of_manifest::config_key, "storageLayout");
    config.add_string(of_manifest::config_json, "\"V2\"");
  }
  for (const Artifact::Member& member : artifact.members) {
    pbf_writer entry(manifest, of_manifest::contents);
    add_text(entry, of_manifest::path, member.name);
    add_text(entry, of_manifest::digest, member.md5);
    entry.add_int64(of_manifest::size, member.size);
    add_text(entry, of_manifest::local_path, (folder / member.name).string());
    // Or the client copies each file into its cache, under HOME.
    entry.add_bool(of_manifest::skip_cache, true);
  }
}

}  // namespace

WandbRecords opening_records(const WandbSettings& settings, const RunDescription& run,
                             double start_time) {
  JsonValues config = run.settings;
  config.insert(run.model_config.begin(), run.model_config.end());
  const std::string run_record = record_of(of_record::run, [&](pbf_writer& message) {
    add_text(message, of_run::id, settings.id);
    add_text(message, of_run::entity, settings.entity);
    add_text(message, of_run::project, settings.project);
    add_text(message, of_run::group, settings.group);
    add_text(message, of_run::job_type, settings.job_type);
    add_text(message, of_run::name, settings.name);
    add_text(message, of_run::notes, settings.notes);
    for (const std::string& tag : settings.tags) add_text(message, of_run::tags, tag);
    add_text(message, of_run::sweep_id, settings.sweep_id);
    add_text(message, of_run::host, run.host);
    pbf_writer(message, of_run::start_time).add_int64(timestamp_seconds, std::llround(start_time));
    pbf_writer items(message, of_run::config);
    add_items(items, config);
  });
  return {run_record, axis_record(of_metric::name, x_axis, of_metric::defined),
          axis_record(of_metric::glob_name, "*", of_metric::step_sync)};
}

WandbRecords row_records(const Observation& observation, int64_t row) {
  JsonValues values{{"_step", std::to_string(row)},
                    {"_timestamp", number_json(observation.unix_time)},
                    {"_runtime", number_json(total_seconds(observation.phase_seconds))},
                    {x_axis, std::to_string(observation.entry.step)},
                    {"train/epoch", number_json(observation.entry.epoch)}};
  for (const auto& [name, value] : observation.throughput) {
    values["throughput/" + name] = number_json(value);
  }
  // As in Trainer, the totals of training keep their names, and are in the summary alone.
  JsonValues summary;
  for (const auto& [name, value] : observation.entry.metrics) {
    if (observation.result_of == "train") {
      summary[name] = number_json(value);
    } else {
      values[tracker_name(name)] = number_json(value);
    }
  }
  summary.insert(values.begin(), values.end());
  return {record_of(of_record::history,
                    [&](pbf_writer& history) {
                      add_items(history, values);
                      pbf_writer(history, history_step).add_int64(step_number, row);
                    }),
          record_of(of_record::summary, [&](pbf_writer& message) { add_items(message, summary); })};
}

std::string artifact_record(const WandbSettings& settings, const Artifact& artifact,
                            const fs::path& folder, Observations all) {
  return record_of(of_record::artifact, [&](pbf_writer& message) {
    const std::string digest = digest_of(artifact);
    add_text(message, of_artifact::run_id, settings.id);
    add_text(message, of_artifact::project, settings.project);
    add_text(message, of_artifact::entity, settings.entity);
    add_text(message, of_artifact::type, "model");
    add_text(message, of_artifact::name, artifact_name(settings));
    add_text(message, of_artifact::digest, digest);
    add_text(message, of_artifact::metadata, metadata_of(artifact, all));
    for (const std::string& alias : aliases_of(artifact))
      add_text(message, of_artifact::aliases, alias);
    message.add_bool(of_artifact::finalize, true);
    add_text(message, of_artifact::client_id, settings.id + digest);
    add_text(message, of_artifact::sequence_client_id, digest + settings.id);
    add_manifest(message, artifact, folder);
  });
}

WandbRecords closing_records(const RunEnding& ending) {
  WandbRecords records;
  if (ending.kind == RunEnding::Kind::stopped)
    records.push_back(empty_record(of_record::preempting));
  records.push_back(record_of(of_record::exit, [&](pbf_writer& message) {
    message.add_int32(exit_code, ending.exit_code);
    message.add_int32(exit_runtime, static_cast<int32_t>(total_seconds(ending.phase_seconds)));
  }));
  // Older clients send the exit only when they see this.
  records.push_back(empty_record(of_record::final));
  return records;
}

}  // namespace lockstep
