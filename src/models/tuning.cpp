#include "lockstep/models/tuning.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "lockstep/base/error.hpp"
#include "lockstep/base/wording.hpp"
#include "regroup.hpp"
#include "tuning_names.hpp"

namespace lockstep {
namespace {

bool ends_with_components(const std::string& name, const std::string& part) {
  return ('.' + name).ends_with('.' + part);
}

bool matches_pattern(const std::string& name, const std::string& pattern) {
  return fnmatch(("*." + pattern + ".*").c_str(), ('.' + name + '.').c_str(), 0) == 0;
}

std::string spelling_hint(const std::string& word, const SlotRoles& roles) {
  std::set<std::string> modules;
  for (const auto& entry : roles) modules.insert(last_component(module_of(entry.first)));
  const std::vector<std::string> names(modules.begin(), modules.end());
  const std::optional<std::string> nearest = nearest_spelling(word, names);
  return nearest ? fmt::format("did you mean {}?", *nearest) : "its modules are " + join(names);
}

SlotRoles all_slots_as(SlotRole role, const Model& model) {
  SlotRoles roles;
  for (const auto& group : model.groups) {
    // A family marks the slots that its config freezes.
    for (const Slot& slot : group->slots) roles[slot.name] = slot.frozen ? SlotRole::frozen : role;
  }
  return roles;
}

void train_whole(const Model& model, const std::string& module, SlotRoles& roles) {
  // PEFT would train a copy for one of the two uses, or save the table under both names.
  for (const auto& [alias, name] : model.tied_names) {
    if (has_components(module_of(alias), module) || has_components(module_of(name), module)) {
      throw InputError(
          "--lora_modules_to_save: '{}' cannot be trained beside adapters, since this model ties "
          "{} "
          "to {}; leave it out, or train without LoRA",
          module, alias, name);
    }
  }
  bool found = false;
  for (auto& [name, role] : roles) {
    if (!has_components(module_of(name), module)) continue;
    role = SlotRole::trained;
    found = true;
  }
  if (!found) {
    throw InputError("--lora_modules_to_save: the model has no module '{}'; {}", module,
                     spelling_hint(module, roles));
  }
}

// A group is saved whole or not at all, and a fused product lies in one group.
void check_products_are_whole(const Model& model, const SlotRoles& roles) {
  for (const auto& group : model.groups) {
    for (const Parameter& parameter : group->parameters) {
      const std::vector<Slot> slots = slots_of(*group, parameter);
      std::vector<std::string> names;
      std::set<SlotRole> found;
      for (const Slot& slot : slots) {
        names.push_back(last_component(module_of(slot.name)));
        found.insert(roles.at(slot.name));
      }
      if (found.size() == 1) continue;
      throw InputError("--lora_modules_to_save: {} are one product here; name all of them or none",
                       join(names));
    }
  }
}

// The modules that can take an adapter: linear layers that are not trained whole.
std::vector<std::string> adaptable_modules(const Model& model, const SlotRoles& roles) {
  std::vector<std::string> modules;
  for (const auto& group : model.groups) {
    for (const Parameter& parameter : group->parameters) {
      if (!parameter.placement().takes_adapters) continue;
      for (const Slot& slot : slots_of(*group, parameter)) {
        if (roles.at(slot.name) == SlotRole::base) modules.push_back(module_of(slot.name));
      }
    }
  }
  return modules;
}

std::set<std::string> find_targets(const std::vector<std::string>& targets,
                                   const std::vector<std::string>& modules) {
  std::set<std::string> chosen;
  std::set<std::string> kinds{std::string(all_linear)};
  for (const std::string& module : modules) kinds.insert(last_component(module));
  for (const std::string& target : targets) {
    bool found = false;
    for (const std::string& module : modules) {
      if (target != all_linear && !ends_with_components(module, target)) continue;
      chosen.insert(module);
      found = true;
    }
    if (found) continue;
    throw InputError(
        "--lora_target_modules: '{}' is no linear layer that can take an adapter; this model has "
        "{} "
        "(embeddings, heads and norms go in --lora_modules_to_save)",
        target, join(std::vector(kinds.begin(), kinds.end())));
  }
  return chosen;
}

// As PEFT starts it: A uniform within 1 / sqrt(inputs), and B zero, so that it changes nothing.
Adapter make_adapter(ParameterGroup& group, const Slot& weight, int64_t first_output,
                     const TuningOptions& options) {
  const std::string module = module_of(weight.name);
  const int64_t outputs = weight.shape.front();
  const int64_t inputs = weight.shape.back();
  return {.a = group.add({{.name = module + ".lora_A.weight",
                           .shape = {options.lora_r, inputs},
                           .initializer = {.bound = 1 / std::sqrt(static_cast<float>(inputs))},
                           .is_adapter = true}}),
          .b = group.add({{.name = module + ".lora_B.weight",
                           .shape = {outputs, options.lora_r},
                           .is_adapter = true}}),
          .outputs = {first_output, first_output + outputs},
          .scale = static_cast<float>(options.lora_alpha / static_cast<double>(options.lora_r)),
          .dropout = static_cast<float>(options.lora_dropout)};
}

void add_adapters(ParameterGroup& group, const std::set<std::string>& modules,
                  const TuningOptions& options) {
  const std::vector<Parameter> without_adapters = group.parameters;
  for (const Parameter& parameter : without_adapters) {
    Placement& placement = parameter.placement();
    for (const Slot& slot : slots_of(group, parameter)) {
      if (!placement.takes_adapters || !modules.contains(module_of(slot.name))) continue;
      const int64_t first_output = (slot.range.begin - placement.range.begin) / placement.cols;
      placement.adapters.push_back(make_adapter(group, slot, first_output, options));
    }
  }
}

SlotRoles adapt(Model& model, const TuningOptions& options) {
  if (model.lora_targets.empty()) {
    throw InputError("--lora_r: the {} takes no adapters; train it whole, or --freeze a part",
                     model.architecture);
  }
  SlotRoles roles = all_slots_as(SlotRole::base, model);
  for (const std::string& module : modules_to_save_of(model, options)) {
    train_whole(model, module, roles);
  }
  check_products_are_whole(model, roles);
  const std::set<std::string> modules =
      find_targets(lora_targets_of(model, options), adaptable_modules(model, roles));
  for (const auto& group : model.groups) add_adapters(*group, modules, options);
  roles.merge(all_slots_as(SlotRole::trained, model));  // Only the adapters are new to it.
  model.saved_prefix = "base_model.model.";
  return roles;
}

void freeze(const Model& model, const std::string& pattern, SlotRoles& roles) {
  std::vector<std::string> names;
  for (const auto& entry : roles) {
    if (matches_pattern(entry.first, pattern)) names.push_back(entry.first);
  }
  for (const auto& [alias, name] : model.tied_names) {
    if (matches_pattern(alias, pattern)) names.push_back(name);
  }
  if (names.empty()) {
    throw InputError("--freeze: '{}' matches no weight of the model; {}", pattern,
                     spelling_hint(pattern, roles));
  }
  std::erase_if(names, [&](const std::string& name) { return roles.at(name) == SlotRole::base; });
  if (names.empty()) {
    throw InputError("--freeze: '{}' matches only weights that LoRA freezes anyway", pattern);
  }
  for (const std::string& name : names) roles[name] = SlotRole::frozen;
}

}  // namespace

const std::vector<std::string>& lora_targets_of(const Model& model, const TuningOptions& options) {
  return options.lora_target_modules.empty() ? model.lora_targets : options.lora_target_modules;
}

std::vector<std::string> modules_to_save_of(const Model& model, const TuningOptions& options) {
  std::set<std::string> modules(options.lora_modules_to_save.begin(),
                                options.lora_modules_to_save.end());
  modules.insert(model.head_modules.begin(), model.head_modules.end());
  return {modules.begin(), modules.end()};
}

void tune(Model& model, const TuningOptions& options) {
  SlotRoles roles =
      options.lora_r > 0 ? adapt(model, options) : all_slots_as(SlotRole::trained, model);
  for (const std::string& pattern : options.freeze) freeze(model, pattern, roles);
  if (std::ranges::none_of(roles,
                           [](const auto& entry) { return entry.second == SlotRole::trained; })) {
    throw InputError("--freeze {} leaves nothing to train", join(options.freeze));
  }
  regroup(model, roles);
}

}  // namespace lockstep
