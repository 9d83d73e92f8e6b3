#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <sstream>

#include "job.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using Tokens = std::vector<int32_t>;

constexpr int vocabulary = 311;

// Token N is the word "wN".
std::string words_for(const Tokens& tokens) { return fmt::format("w{}", fmt::join(tokens, " w")); }

std::string word_tokenizer() {
  Json words;
  for (int id = 0; id < vocabulary; ++id) words[words_for({id})] = id;
  const Json model{{"type", "WordPiece"},
                   {"unk_token", "w0"},
                   {"continuing_subword_prefix", "##"},
                   {"max_input_chars_per_word", 100},
                   {"vocab", words}};
  return Json{{"pre_tokenizer", {{"type", "BertPreTokenizer"}}},
              {"decoder", {{"type", "WordPiece"}, {"prefix", "##"}, {"cleanup", false}}},
              {"model", model}}
      .dump();
}

std::string flags_for(const Json& options) {
  std::string flags;
  for (const auto& [name, value] : options.items()) {
    std::string word = value.dump();
    std::erase_if(word,
                  [](char letter) { return letter == '[' || letter == ']' || letter == '"'; });
    flags += fmt::format(" --{} {}", name, word);
  }
  return flags;
}

Json fixture(const char* name) { return read_json(source_path("tests/generate/fixtures") / name); }

// The tiny Llamas and T5s are in the scratch folder, each with a tokenizer.
class Generate : public Job {
 protected:
  Generate() {
    for (const std::string name : {"llama-tied", "llama-untied", "t5-tied", "t5-untied"}) {
      fs::copy(source_path("tests/models/fixtures") / name, at(name), fs::copy_options::recursive);
      folder_.write(name + "/tokenizer.json", word_tokenizer());
    }
  }

  void write_prompts(const std::vector<Tokens>& prompts) const {
    std::string lines;
    for (const Tokens& prompt : prompts) lines += words_for(prompt) + "\n";
    folder_.write("prompts.txt", lines);
  }

  Outcome attempt(const std::string& flags, int ranks = 0) const {
    return run("generate " + flags + " --use_cpu --threads 1", {.ranks = ranks});
  }

  // The rows that a run writes; it throws if the run fails.
  std::vector<Json> rows_of(const std::string& flags, int ranks = 0) const {
    const Outcome outcome = attempt(flags + " --output_file -", ranks);
    if (std::ranges::count(outcome.codes, 0) < std::ssize(outcome.codes)) {
      throw RunError("generate {}\n{}", flags, outcome.err);
    }
    std::vector<Json> rows;
    std::istringstream lines(outcome.out);
    for (std::string line; std::getline(lines, line);) rows.push_back(Json::parse(line));
    return rows;
  }

  std::vector<Tokens> tokens_of(const std::string& flags, int ranks = 0) const {
    std::vector<Tokens> tokens;
    for (const Json& row : rows_of(flags, ranks)) tokens.push_back(row.at("token_ids"));
    return tokens;
  }

  // The log comes before the error.
  void expect_refusal(const std::string& flags, const std::string& cause, int ranks = 0) const {
    Outcome outcome = attempt(flags, ranks);
    EXPECT_EQ(outcome.out, "");
    outcome.err.erase(0, outcome.err.find("lockstep: "));
    expect_failure(outcome, 2, {cause});
  }
};

TEST_F(Generate, GreedyAndBeamSearchesGiveTheTokensOfTransformers) {
  int index = 0;
  for (const Json& search : fixture("searches.json")) {
    write_prompts(search["prompts"]);
    const std::string flags = fmt::format("{} --input_file prompts.txt --batch_size {}{}",
                                          search["model"].get<std::string>(), 1 + (index++ % 5),
                                          flags_for(search["options"]));
    EXPECT_EQ(tokens_of(flags), search["outputs"].get<std::vector<Tokens>>()) << flags;
  }
  EXPECT_GT(index, 10);
}

TEST_F(Generate, T5GivesTheTokensOfTransformersUnderAnyLayout) {
  // The untied model's config is as transformers 5 writes it, which calls the head tied.
  Json config = read_json(at("t5-untied/config.json"));
  config.update({{"tie_word_embeddings", true}, {"scale_decoder_outputs", false}});
  folder_.write("t5-untied/config.json", config.dump());
  int index = 0;
  for (const std::string name : {"t5-tied", "t5-untied"}) {
    std::vector<Tokens> sources;
    const Json batch = read_json(at(name) / "batch.json");
    for (const Json& row : batch["sequences"]) sources.push_back(row["tokens"]);
    write_prompts(sources);
    const Json wanted = read_json(at(name) / "generated.json");
    for (const Json& search : wanted["searches"]) {
      const bool sharded = ++index % 4 == 0;
      const std::string flags =
          fmt::format("{} --input_file prompts.txt --batch_size {} --zero_stage {}{}", name,
                      1 + (index % 5), sharded ? 3 : 0, flags_for(search["settings"]));
      EXPECT_EQ(tokens_of(flags, sharded ? 2 : 0), search["outputs"].get<std::vector<Tokens>>())
          << flags;
    }
  }
  EXPECT_EQ(index, 10);
}

TEST_F(Generate, T5ReadsThePrefixAndThePromptUpToTheLimit) {
  write_prompts({{5, 6, 7, 8}, {6, 7, 8}, {5, 6, 7, 8, 9, 10}});
  const std::string flags = "t5-untied --input_file prompts.txt --min_length 9 --max_length 9";
  const std::vector<Json> whole = rows_of(flags);
  EXPECT_EQ(whole[0]["generated_text"], words_for(whole[0]["token_ids"]));
  EXPECT_NE(whole[2]["token_ids"], whole[0]["token_ids"]);
  EXPECT_EQ(rows_of(flags + " --max_source_length 4")[2]["token_ids"], whole[0]["token_ids"]);
  folder_.write("prompts.txt", "5 w6 w7 w8");
  EXPECT_EQ(rows_of(flags + " --source_prefix w")[0]["token_ids"], whole[0]["token_ids"]);
}

TEST_F(Generate, T5RefusesWhatOnlyALanguageModelTakesAndTheOtherWayRound) {
  folder_.write("rows.jsonl", R"({"messages": []})");
  expect_refusal("t5-tied --input_file rows.jsonl", "expected a text");
  expect_refusal("t5-tied --prompt w5 --chat", "takes plain text");
  expect_refusal("t5-tied --prompt w5 --max_length 1", "counts the decoder's start token");
  expect_refusal("t5-tied --prompt=", "the prompt is empty");
  expect_refusal("llama-tied --prompt w5 --source_prefix w", "for an encoder-decoder model");
  folder_.write("t5-tied/generation_config.json", R"({"decoder_start_token_id": 311})");
  expect_refusal("t5-tied --prompt w5", "expected a whole number below 311");
}

TEST_F(Generate, SamplingDrawsEachSequenceAsOftenAsTransformersDoes) {
  constexpr int draws = 1000;
  for (const Json& sampling : fixture("draws.json")) {
    write_prompts(std::vector<Tokens>(draws, sampling["prompt"]));
    const std::string flags = sampling["model"].get<std::string>() +
                              " --input_file prompts.txt --batch_size 200" +
                              flags_for(sampling["options"]);
    std::map<Tokens, double> shares;
    for (const Tokens& tokens : tokens_of(flags)) shares[tokens] += 1.0 / draws;
    for (const Json& row : sampling["shares"]) {
      const double share = row[1];
      EXPECT_NEAR(shares[row[0]], share, 4 * std::sqrt(share * (1 - share) / draws)) << flags;
    }
    EXPECT_EQ(shares.size(), sampling["shares"].size()) << flags;
  }
}

TEST_F(Generate, NeitherRanksNorBatchesChangeWhatIsDrawn) {
  write_prompts({{5}, {6, 7, 8}, {5}, {9, 10}, {11}});
  const std::string flags = "llama-tied --input_file prompts.txt --do_sample --max_new_tokens 6 ";
  const std::vector<Tokens> alone = tokens_of(flags + "--batch_size 1");
  EXPECT_EQ(tokens_of(flags + "--batch_size 2", 2), alone);
  EXPECT_NE(tokens_of(flags + "--seed 1"), alone);
}

TEST_F(Generate, UnderZero3RanksThatAreDoneOrHaveNoPromptKeepGathering) {
  write_prompts({{40, 41}, {7, 8, 9}});
  std::string flags = "llama-tied --input_file prompts.txt --max_new_tokens 30";
  flags += fmt::format(" --eos_token_id {}", tokens_of(flags)[0][0]);
  const std::vector<Json> alone = rows_of(flags);
  ASSERT_EQ(alone.size(), 2);
  EXPECT_EQ(alone[0]["token_ids"].size(), 1);
  EXPECT_EQ(alone[0]["finish_reason"], "eos");
  EXPECT_EQ(alone[1]["token_ids"].size(), 30);
  EXPECT_EQ(alone[1]["finish_reason"], "length");
  EXPECT_EQ(rows_of(flags + " --zero_stage 3", 3), alone);
}

TEST_F(Generate, SixteenBitsGiveTheSameTokensShardedOrNot) {
  write_prompts({{40, 41}, {7, 8, 9}});
  for (const std::string type : {"--bf16", "--fp16"}) {
    const std::string flags =
        "llama-untied --input_file prompts.txt --batch_size 1 --num_beams 2 --max_length 8 " + type;
    EXPECT_EQ(tokens_of(flags + " --zero_stage 3", 2), tokens_of(flags));
  }
}

TEST_F(Generate, StandardOutputHoldsOnlyTheText) {
  const Json search = fixture("searches.json")[0];
  const Outcome outcome = attempt(
      "llama-tied --prompt " + words_for(search["prompts"][0]) + flags_for(search["options"]), 2);
  EXPECT_EQ(outcome.out, " " + words_for(search["outputs"][0]) + "\n");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("search: greedy"), HasSubstr("for 1 prompt")));
}

TEST_F(Generate, TheOutputFileHasARowForEachPromptInOrder) {
  folder_.write("rows", "{\"prompt\": \"w5\", \"note\": 1}\n\n{\"text\": \"w6 w7\"}\n");
  const Outcome outcome =
      attempt("llama-tied --input_file rows --max_new_tokens 2 --output_file new/out.jsonl", 2);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err,
              HasSubstr("2 of 2 texts (the first from rows, line 1) reached the limit"));
  write_prompts({{5}, {6, 7}});
  std::vector<Json> rows = rows_of("llama-tied --input_file prompts.txt --max_new_tokens 2");
  EXPECT_EQ(rows[1]["id"], 1);
  EXPECT_EQ(rows[1]["input"], "w6 w7");
  rows[0]["input"] = {{"prompt", "w5"}, {"note", 1}};
  rows[1]["input"] = {{"text", "w6 w7"}};
  EXPECT_EQ(text("new/out.jsonl"), rows[0].dump() + "\n" + rows[1].dump() + "\n");
}

TEST_F(Generate, ChatFlagsAndMessagesGoThroughTheTemplate) {
  folder_.write("llama-tied/chat_template.jinja",
                "{% for m in messages %}{{ 'w3' if m.role == 'system' else 'w4' }} {{ m.content }} "
                "{% endfor %}{% if add_generation_prompt %}w5{% endif %}");
  folder_.write("rows.jsonl", R"({"messages": [{"role": "user", "content": "w9"}]})");
  write_prompts({{4, 9, 5}, {3, 8, 4, 9, 5}});
  const std::string model = "llama-tied --max_new_tokens 6 ";
  const std::vector<Tokens> written_out = tokens_of(model + "--input_file prompts.txt");
  EXPECT_NE(written_out[0], written_out[1]);
  EXPECT_THAT(tokens_of(model + "--prompt w9 --chat"), ElementsAre(written_out[0]));
  EXPECT_THAT(tokens_of(model + "--input_file rows.jsonl --system w8"),
              ElementsAre(written_out[1]));
}

TEST_F(Generate, AModelKeepsTheTemplateThatItWasTaughtWith) {
  const std::string taught = "{% for m in messages %}w4 {{ m.content }} {% endfor %}";
  folder_.write("llama-tied/tokenizer_config.json", R"({"eos_token": "w2"})");
  folder_.write("llama-tied/chat_template.jinja", "w3");
  folder_.write("taught.jinja", taught);
  folder_.write("rows.jsonl", R"({"instruction": "w9 w8", "output": "w30 w31"})");
  succeed(
      "train --use_cpu --threads 1 --model_name_or_path llama-tied --do_train --train_file "
      "rows.jsonl --max_steps 1 --save_steps 1 --output_dir out --chat_template taught.jinja");
  EXPECT_EQ(text("out/chat_template.jinja"), taught);
  EXPECT_EQ(text("out/checkpoint-1/chat_template.jinja"), taught);
}

TEST_F(Generate, ACheckpointOfAModelOrAnAdapterGivesBackWhatItWasTaughtAndStops) {
  folder_.write("llama-tied/tokenizer_config.json", R"({"eos_token": "w2"})");
  folder_.write("rows.jsonl", R"({"prompt": "w9 w8", "completion": " w30 w31 w32"})");
  for (const std::string tuning : {"", " --lora_r 8 --lora_target_modules all-linear"}) {
    succeed(
        "train --use_cpu --threads 1 --model_name_or_path llama-tied --do_train --train_file "
        "rows.jsonl --max_steps 60 --learning_rate 2e-2 --save_only_model --save_steps 60 "
        "--output_dir out --overwrite_output_dir" +
        tuning);
    for (const std::string model : {"out", "out/checkpoint-60"}) {
      EXPECT_THAT(tokens_of(model + " --input_file rows.jsonl"), ElementsAre(Tokens{30, 31, 32, 2}))
          << model << tuning;
    }
  }
}

TEST_F(Generate, ATextEndsWhereTheModelsPositionsDo) {
  write_prompts({Tokens(510, 7)});
  EXPECT_EQ(tokens_of("llama-tied --input_file prompts.txt --min_new_tokens 9")[0].size(), 3);
}

TEST_F(Generate, BadInputIsNamedOnEveryRank) {
  write_prompts({{5, 6}, Tokens(513, 7)});
  const std::string from_file = "llama-tied --input_file prompts.txt";
  expect_refusal(from_file, "prompts.txt, line 2: the prompt has 513 tokens, and the model takes",
                 2);
  expect_refusal(from_file + " --max_length 2", "line 1: the prompt has 2 tokens, and max_length");
  expect_refusal(from_file + " --output_file ./prompts.txt", "would replace the --input_file");
  expect_refusal(from_file + " --output_file llama-tied", "not a plain file");
  expect_refusal("llama-tied --prompt w5 --chat", "no chat template");
  expect_refusal("llama-tied --prompt=", "the prompt is empty");
  expect_refusal("inputs/tiny-roberta --prompt a", "cannot generate text");
}

}  // namespace
}  // namespace lockstep::testing
