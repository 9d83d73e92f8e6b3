// The table of options as --help and as the reference page.
#include <fmt/core.h>

#include <sstream>

#include "draft.hpp"

namespace lockstep {
namespace {

constexpr std::string_view usage = "lockstep train [FLAGS.json | FLAGS.yaml] [--flag VALUE ...]";

constexpr std::string_view syntax = R"(## Writing options

The flags are those of transformers' `Trainer` (versions 4 and 5), `run_qa.py` and `run_clm.py`, TRL's
for LoRA, and a few more.

| Form | Example |
|---|---|
| A flag and its value | `--save_steps 300`, `--save_steps=300`, `--save-steps 300` |
| A prefix that only one flag has | `--learning 3e-5` |
| A truth value | `--do_eval`, `--do_eval false`, `--no_do_eval` |
| A list | `--report_to wandb tensorboard`; module names also as `q_proj,v_proj` |
| The default of an optional value | `--max_train_samples None` |

The last of repeated flags wins. A first argument that ends in `.json`, `.yaml` or `.yml` is a file of
flags, and the flags after it override it. Keys that begin with `_` are comments. Relative paths start
from the working folder. A [DeepSpeed config](deepspeed.md) is merged in last.

```yaml
model_name_or_path: FacebookAI/roberta-base
do_train: true
train_file: train.json
learning_rate: 4e-5
lr_scheduler_type: cosine_with_min_lr
lr_scheduler_kwargs: {min_lr: 1e-6}
```
)";

std::string signature(const Option& option, const std::string& dashes) {
  return dashes + option.name + (option.value_name.empty() ? "" : " " + option.value_name);
}

std::string wrapped(const std::string& text, size_t indent) {
  constexpr size_t width = 100;
  std::string lines;
  size_t column = indent;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (!lines.empty()) {
      const bool fits = column + 1 + word.size() <= width;
      lines += fits ? " " : "\n" + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    lines += word;
    column += word.size();
  }
  return lines + "\n";
}

std::string code(std::string_view text) {
  std::string escaped;
  for (const char letter : text) escaped += letter == '|' ? "\\|" : std::string(1, letter);
  return text.empty() ? "" : "`" + escaped + "`";
}

// Neighbours with the same reason share a row.
std::string rows_by_reason(const OptionTable& table, Standing standing, const std::string& dashes) {
  std::vector<std::pair<std::string, std::string>> rows;
  for (const Option& option : table.options()) {
    if (option.standing != standing) continue;
    std::string rest = option.help;
    if (standing == Standing::refused) {
      rest = fmt::format("{} | {}", code(option.fallback.empty() ? "None" : option.fallback), rest);
    }
    std::string names = code(dashes + option.name);
    for (const std::string& name : option.other_names) names += ", " + code(dashes + name);
    if (!rows.empty() && rows.back().second == rest) {
      rows.back().first += ", " + names;
    } else {
      rows.emplace_back(names, rest);
    }
  }
  std::string text;
  for (const auto& [names, rest] : rows) text += fmt::format("| {} | {} |\n", names, rest);
  return text;
}

}  // namespace

std::string help_of(const OptionTable& table, const std::string& dashes) {
  constexpr size_t indent = 36;
  std::string text;
  std::string section;
  for (const Option& option : table.options()) {
    if (option.standing != Standing::honoured) continue;
    if (option.section != section) text += fmt::format("\n{}:\n", option.section);
    section = option.section;
    std::string help = option.help;
    if (!option.fallback.empty()) help += fmt::format(" Default: {}.", option.fallback);
    for (const std::string& name : option.other_names)
      help += fmt::format(" Also {}{}.", dashes, name);
    std::string head = "  " + signature(option, dashes);
    head += head.size() < indent ? std::string(indent - head.size(), ' ')
                                 : "\n" + std::string(indent, ' ');
    text += head + wrapped(help, indent);
  }
  return text;
}

std::string train_help() {
  Draft defaults;
  return fmt::format("Usage: {}\n\nFine-tunes, evaluates and predicts. Flags override the file.\n",
                     usage) +
         help_of(train_table(defaults)) +
         "\nTrainer's other flags are noted as having no effect, or refused with the reason.\n"
         "--help=markdown lists them all, and --help=opennmt the flags that train a translator.\n";
}

std::string train_reference() {
  Draft defaults;
  return fmt::format(
             "# Options of `lockstep train`\n\n"
             "<!-- Made by: build/bin/lockstep train --help=markdown > docs/options.md -->\n\n"
             "```\n{}\n```\n\n{}",
             usage, syntax) +
         reference_of(train_table(defaults));
}

std::string reference_of(const OptionTable& table, const std::string& dashes) {
  std::string text;
  std::string section;
  for (const Option& option : table.options()) {
    if (option.standing != Standing::honoured) continue;
    if (option.section != section) {
      text +=
          fmt::format("\n## {}\n\n| Option | Default | Meaning |\n|---|---|---|\n", option.section);
    }
    section = option.section;
    std::string help = option.help;
    for (const std::string& name : option.other_names)
      help += fmt::format(" Also `{}{}`.", dashes, name);
    text += fmt::format("| {} | {} | {} |\n", code(signature(option, dashes)),
                        code(option.fallback), help);
  }
  text +=
      "\n## Options without effect\n\n"
      "These are accepted, and the start-up summary names those that were given.\n\n"
      "| Options | Why |\n|---|---|\n";
  text += rows_by_reason(table, Standing::no_effect, dashes);
  text +=
      "\n## Refused options\n\n"
      "Any value but the accepted one ends the run with exit code 2, as an unknown option does.\n\n"
      "| Options | Accepted | Why |\n|---|---|---|\n";
  return text + rows_by_reason(table, Standing::refused, dashes);
}

}  // namespace lockstep
