#include "lockstep/jinja/template.hpp"

#include "limits.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/input_limits.hpp"
#include "renderer.hpp"

namespace lockstep::jinja {
namespace {

auto with_line(const std::string& origin, const auto& work) {
  int line = 1;
  try {
    return work(line);
  } catch (const InputError& error) {
    throw InputError("{}, line {}: {}", origin, line, error.what());
  }
}

}  // namespace

Template::Template(std::string_view source, std::string origin) : origin_(std::move(origin)) {
  if (source.size() > input_limits::template_bytes) {
    throw InputError("{}: the template is larger than the limit of {} MiB", origin_,
                     input_limits::template_bytes >> 20);
  }
  Work::begin();
  body_ = std::make_shared<const Body>(
      with_line(origin_, [&](int& line) { return parse(source, line); }));
}

Rendering Template::render(const Json& variables, const std::tm& now) const {
  Work::begin();
  const Value all = Value::from_json(variables);
  if (all.as<Dict>() == nullptr) all.fail_as_not("variables with names");
  return with_line(origin_,
                   [&](int& line) { return Renderer(now, line).run(*body_, *all.as<Dict>()); });
}

}  // namespace lockstep::jinja
