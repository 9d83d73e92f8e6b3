#include "chat_template.hpp"

#include <algorithm>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json_text.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep::text {
namespace {

// `templates` is one template, a list of {"name", "template"}, or an object by name.
Spec usual_of(const Spec& templates) {
  constexpr std::string_view usual_name = "default";
  if (templates.is_object()) return templates[usual_name];
  if (!templates.is_list()) return templates;
  std::vector<std::string> names(templates.size());
  for (size_t i = 0; i < names.size(); ++i) {
    names[i] = templates.at(i)["name"].string();
    if (names[i] == usual_name) return templates.at(i)["template"];
  }
  templates.fail(fmt::format("none of the templates ({}) is named \"{}\"; rename the one to use",
                             join(names), usual_name));
}

}  // namespace

ChatTemplates::ChatTemplates(const TokenizerFolder& folder)
    : configured_(folder.config["chat_template"]) {
  const auto file = std::ranges::find(folder.files, "chat_template.jinja", &fs::path::filename);
  if (file == folder.files.end()) return;
  try {
    own_file_ = {read_model_file(*file), file->string()};
  } catch (const InputError& error) {
    own_fault_ = error.what();
  }
}

std::optional<TemplateSource> ChatTemplates::usual() const {
  if (!own_fault_.empty()) throw InputError("{}", own_fault_);
  if (own_file_) return own_file_;
  if (configured_.is_null()) return std::nullopt;
  const Spec source = usual_of(configured_);
  return TemplateSource{source.string(), source.where()};
}

}  // namespace lockstep::text
