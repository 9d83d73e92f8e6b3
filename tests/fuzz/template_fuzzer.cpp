// A chat template, rendered with a conversation and with the variables of the tests' snippets.
#include "harness.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/jinja/template.hpp"

void lockstep::fuzzing::read_input(std::string_view input) {
  static const Json variables = [] {
    const fs::path tests = fs::path(__FILE__).parent_path().parent_path();
    Json all = read_json(tests / "jinja/fixtures/expected.json")["variables"];
    all.update(parse_json(R"({"bos_token": "<s>", "eos_token": "</s>",
      "add_generation_prompt": true, "tools": [{"function": {"name": "f", "parameters": {}}}],
      "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": " Zoë?"},
                   {"role": "assistant", "content": "<think>\nHm.</think>Yes."}]})",
                          "variables"));
    return all;
  }();
  const std::tm now{.tm_mday = 4, .tm_year = 121};
  const jinja::Rendering rendering = jinja::Template(input, "fuzzed").render(variables, now);
  for (const Range& generated : rendering.generated) {
    require(generated.begin <= generated.end && generated.end <= std::ssize(rendering.text),
            "a generation block is outside the text");
  }
}
