// Whole folders, as transformers' AutoTokenizer reads them: classes, SentencePiece and decoding.
#include <gmock/gmock.h>

#include "fixtures.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/random.hpp"
#include "lockstep/text/utf8.hpp"

namespace lockstep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using Ids = std::vector<int32_t>;
using Files = std::map<std::string, std::string>;

constexpr const char* config = "tokenizer_config.json";
constexpr const char* llama_config = R"({"tokenizer_class": "LlamaTokenizer"})";

// A folder with a copy of the fixture `base`, which `files` may overwrite.
Tokenizer load(const fs::path& base, const Files& files = {}) {
  const ScratchFolder folder;
  folder.write(base.filename().string(), read_file(tokenizer_fixture(base)));
  for (const auto& [name, contents] : files) folder.write(name, contents);
  return Tokenizer::load(folder.path());
}

std::string error_of(const fs::path& base, const Files& files) {
  return input_error_of([&] { load(base, files); });
}

Tokenizer patched(const std::string& base, std::string_view patch) {
  Json file = read_json(tokenizer_fixture(base));
  file.merge_patch(parse_json(patch, "patch"));
  return load(base, {{"tokenizer.json", file.dump()}});
}

Tokenizer load_case(const Json& recorded) {
  const std::string base = recorded["base"];
  Files files;
  for (const auto& [name, value] : recorded["files"].items()) files[name] = value.dump();
  if (base.ends_with(".json")) {
    Json file = read_json(tokenizer_fixture(base));
    file.update(recorded["stages"]);
    file["model"].update(recorded["model"]);
    files["tokenizer.json"] = file.dump();
  }
  return load(base, files);
}

// Calls `check(tokenizer, recorded, inputs)` for each recorded folder.
template <class Check>
void for_each_case(Check check) {
  const Json all = read_json(tokenizer_fixture("expected_folders.json"));
  ASSERT_GT(all["cases"].size(), 30);
  for (const Json& recorded : all["cases"]) {
    SCOPED_TRACE(recorded["name"].get<std::string>());
    check(load_case(recorded), recorded, all["inputs"]);
  }
}

TEST(TokenizerFolder, GivesTheIdsAndOffsetsOfTransformers) {
  for_each_case([](const Tokenizer& tokenizer, const Json& recorded, const Json& inputs) {
    const auto encode = [&](const Json& text) { return tokenizer.encode(text.get<std::string>()); };
    for (size_t i = 0; i < inputs["texts"].size(); ++i) {
      EXPECT_EQ(listing(tokenizer.with_specials(encode(inputs["texts"][i]))),
                recorded["singles"][i].get<std::string>());
    }
    const Encoding pair =
        tokenizer.with_specials(encode(inputs["question"]), encode(inputs["context"]));
    EXPECT_EQ(pair.ids, recorded["pair"].get<Ids>());
    EXPECT_EQ(pair.type_ids, recorded["pair_type_ids"].get<Ids>());
  });
}

TEST(TokenizerFolder, DecodesAsTransformersDoes) {
  for_each_case([](const Tokenizer& tokenizer, const Json& recorded, const Json& inputs) {
    std::vector<Ids> all;
    for (const Json& text : inputs["texts"]) {
      all.push_back(tokenizer.with_specials(tokenizer.encode(text.get<std::string>())).ids);
    }
    all.push_back(recorded["noise"].get<Ids>());
    for (size_t i = 0; i < all.size(); ++i) {
      EXPECT_EQ(tokenizer.decode(all[i], false), recorded["decoded"][i].get<std::string>());
      EXPECT_EQ(tokenizer.decode(all[i], true),
                recorded["decoded_without_specials"][i].get<std::string>());
    }
  });
}

TEST(TokenizerFolder, HasTheSpecialTokensOfTransformers) {
  for_each_case([](const Tokenizer& tokenizer, const Json& recorded, const Json& /*inputs*/) {
    const auto id = [&](const char* key) {
      return recorded[key].is_null() ? std::nullopt : std::optional(recorded[key].get<int32_t>());
    };
    EXPECT_EQ(tokenizer.special_tokens(), recorded["special_tokens"].get<Files>());
    EXPECT_EQ(tokenizer.bos_id(), id("bos_id"));
    EXPECT_EQ(tokenizer.eos_id(), id("eos_id"));
    EXPECT_EQ(tokenizer.vocabulary_size(), recorded["vocabulary_size"].get<int64_t>());
  });
}

TEST(TokenizerFolder, KeepsAByteLevelFileThatNamesLlamasClass) {
  const char* base = "byte_level/tokenizer.json";
  EXPECT_EQ(load(base, {{config, llama_config}}).encode("the 灯 nets"),
            load(base).encode("the 灯 nets"));
}

TEST(TokenizerFolder, OfAnAdapterIsReadAsItsModelsIs) {
  const auto ids = [](const char* name) {
    const Files files{{config, llama_config}, {name, R"({"model_type": "mistral"})"}};
    return load("llama/tokenizer.json", files).encode(" the").ids;
  };
  EXPECT_EQ(ids("base_config.json"), ids("config.json"));
  EXPECT_NE(ids("base_config.json"), ids("unrelated.json"));
}

TEST(TokenizerFolder, ListsTheChatTemplateAndTheSentencePieceModelOnce) {
  const ScratchFolder folder;
  folder.write("tokenizer.model", read_file(tokenizer_fixture("llama/tokenizer.model")));
  folder.write("chat_template.jinja", "");
  EXPECT_THAT(Tokenizer::load(folder.path()).files(),
              ElementsAre(folder / "tokenizer.model", folder / "chat_template.jinja"));
  folder.write("tokenizer.json", read_file(tokenizer_fixture("llama/tokenizer.json")));
  EXPECT_THAT(Tokenizer::load(folder.path()).files(),
              ElementsAre(folder / "tokenizer.json", folder / "tokenizer.model",
                          folder / "chat_template.jinja"));
}

TEST(TokenizerFolder, NamesTheFileAndPlaceOfABadSetting) {
  const char* base = "llama/tokenizer.json";
  EXPECT_THAT(error_of(base, {{config, R"({"eos_token": 2})"}}),
              HasSubstr("tokenizer_config.json, eos_token: expected a string, but found 2"));
  EXPECT_THAT(error_of(base, {{"added_tokens.json", R"({"<pad>": "x"})"}}),
              HasSubstr(R"(added_tokens.json, <pad>: expected a whole number)"));
}

TEST(Tokenizer, FindsATokensIdAndTheUnknownOne) {
  const Tokenizer tokenizer = load("t5/tokenizer.json");
  EXPECT_EQ(tokenizer.id_of("</s>"), 1);
  EXPECT_EQ(tokenizer.id_of(tokenizer.token(50)), 50);
  EXPECT_EQ(tokenizer.id_of("<absent>"), std::nullopt);
  EXPECT_EQ(tokenizer.unk_id(), 2);
  EXPECT_EQ(load("byte_level/tokenizer.json").unk_id(), std::nullopt);
  EXPECT_EQ(load("byte_level/tokenizer.json", {{config, R"({"unk_token": "<s>"})"}}).unk_id(), 1);
}

TEST(Tokenizer, DropsAControlByteThatItsVocabularyLacksButNoLetter) {
  const Tokenizer tokenizer =
      patched("byte_level/tokenizer.json", R"({"model": {"vocab": {"Ą": null, "Q": null}}})");
  EXPECT_EQ(tokenizer
                .encode("th\x04"
                        "e")
                .ids,
            tokenizer.encode("the").ids);
  EXPECT_THAT(input_error_of([&] { tokenizer.encode("aQ"); }), HasSubstr("character 2 is not"));
}

TEST(Tokenizer, MergesALongTextWithoutSplittingIt) {
  const Tokenizer tokenizer = load("llama/tokenizer.json");
  const std::string sentence = "the keeper repairs the nets";
  const Ids once = tokenizer.encode(sentence).ids;
  std::string text = sentence;
  Ids expected = once;
  while (text.size() < 200'000) {
    text += " " + sentence;
    expected.insert(expected.end(), once.begin(), once.end());
  }
  EXPECT_EQ(tokenizer.encode(text).ids, expected);
}

TEST(Decoding, GivesBackAnyTextThatWasEncoded) {
  for (const char* base : {"llama/tokenizer.json", "byte_level/tokenizer.json"}) {
    const Tokenizer tokenizer = load(base);
    for (uint32_t trial = 0; trial < 200; ++trial) {
      const RandomKey key(trial);
      std::string text;
      for (uint32_t n = key.bits(0) % 16; n > 0; --n) {
        constexpr std::array<uint32_t, 4> limits{0x80, 0x80, 0x2000, 0x100000};
        const uint32_t limit = limits[key.bits(100 + n) % limits.size()];
        append_utf8((key.bits(n) % limit) + (limit == limits.back() ? 0x10000 : 0), text);
      }
      ASSERT_EQ(tokenizer.decode(tokenizer.encode(text).ids, false), text) << base;
    }
  }
}

TEST(Decoding, OfAnyIdsIsValidUtf8) {
  for (const char* base : {"llama/tokenizer.json", "byte_level/tokenizer.json"}) {
    const Tokenizer tokenizer = load(base);
    for (uint32_t trial = 0; trial < 200; ++trial) {
      Ids ids(12);
      for (uint32_t i = 0; i < ids.size(); ++i) ids[i] = RandomKey(trial).bits(i) % 600;
      ASSERT_NO_THROW(decode_utf8(tokenizer.decode(ids, false))) << base << ", trial " << trial;
    }
    EXPECT_THROW(tokenizer.decode(Ids{5, -100}, false), InputError);
  }
}

// The expected values are those of Python's bytes.decode(errors="replace").
TEST(Decoding, PutsOneMarkForACharacterThatIsCutShort) {
  EXPECT_EQ(mended_utf8("a\xF0\x9F\x9Az\xE7\x81"), "a\uFFFDz\uFFFD");
  EXPECT_EQ(mended_utf8("\xC0\x80"), "\uFFFD\uFFFD");
  EXPECT_EQ(mended_utf8("\xE0\x80\xED\xA0"), "\uFFFD\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(mended_utf8("\xF0\x80\xF4\x90é"), "\uFFFD\uFFFD\uFFFD\uFFFDé");
}

TEST(Decoding, AnUnsupportedDecoderIsRefusedOnlyWhenItIsUsed) {
  const Tokenizer tokenizer = patched("llama/tokenizer.json", R"({"decoder": {"type": "CTC"}})");
  const Ids ids = tokenizer.encode("the").ids;
  EXPECT_EQ(ids, load("llama/tokenizer.json").encode("the").ids);
  EXPECT_THAT(input_error_of([&] { tokenizer.decode(ids, false); }),
              AllOf(HasSubstr("tokenizer.json, decoder: 'CTC' is not"), HasSubstr("ByteFallback")));
}

TEST(SentencePiece, AFileThatIsNoModelIsRefusedWithTheRemedy) {
  const char* base = "llama/tokenizer.model";
  const std::string whole = read_file(tokenizer_fixture(base));
  for (const std::string& bytes : {std::string(), whole.substr(0, 1001), std::string("IQ== 0\n")}) {
    EXPECT_THAT(error_of(base, {{"tokenizer.model", bytes}}),
                AllOf(HasSubstr("tokenizer.model is damaged, or"), HasSubstr("save_pretrained")));
  }
  EXPECT_THAT(error_of(base, {{"tokenizer.model", "version https://git-lfs.github.com/spec/v1"}}),
              HasSubstr("git lfs pull"));
  // A piece that begins with a zero byte, at which the library throws.
  const char* unigram = "t5/spiece.model";
  const std::string zero_piece("\x0A\x03\x0A\x01\0", 5);
  EXPECT_THAT(
      error_of(unigram, {{"spiece.model", read_file(tokenizer_fixture(unigram)) + zero_piece}}),
      HasSubstr("is damaged"));
  // A number in the pieces' field, which the library passes over.
  EXPECT_THAT(error_of(base, {{"tokenizer.model", whole + "\x08\x01"}}), HasSubstr("is damaged"));
}

TEST(SentencePiece, AClassThatNumbersItsPiecesOtherwiseIsRefused) {
  EXPECT_THAT(error_of("t5/spiece.model", {{config, R"({"tokenizer_class": "AlbertTokenizer"})"}}),
              HasSubstr("spiece.model is read only if"));
  EXPECT_THAT(error_of("t5/spiece.model", {}), HasSubstr("is T5Tokenizer or"));
}

TEST(TokenizerLimits, ASmallFileCannotFillTheMemory) {
  const auto error_with = [](const char* stage, const char* list, const char* step) {
    Json steps = Json::array();
    for (int i = 0; i < 40; ++i) steps.push_back(parse_json(step, "step"));
    const Json patch{{stage, {{"type", "Sequence"}, {list, steps}}}};
    return input_error_of([&] {
      const Tokenizer tokenizer = patched("byte_level/tokenizer.json", patch.dump());
      tokenizer.decode(tokenizer.encode("aé").ids, false);
    });
  };
  const char* doubling = R"({"type": "Replace", "pattern": {"String": "a"}, "content": "aa"})";
  for (const std::string& error :
       {error_with("normalizer", "normalizers", doubling),
        error_with("decoder", "decoders", doubling),
        error_with("pre_tokenizer", "pretokenizers", R"({"type": "ByteLevel"})")}) {
    EXPECT_THAT(error, HasSubstr("more than 64 times as long"));
  }
  EXPECT_THAT(input_error_of([] {
                patched("bpe/tokenizer.json", R"({"model": {"vocab": {"far": 9999999}}})");
              }),
              HasSubstr("ids below this one have no token"));
  EXPECT_THAT(error_of("bpe/tokenizer.json", {{"tokenizer.json", std::string(999, '[')}}),
              HasSubstr("nested more than 500 deep"));
}

TEST(ChatTemplate, ComesFromItsOwnFileOrElseTheConfig) {
  const char* base = "t5/tokenizer.json";
  EXPECT_FALSE(load(base).chat_template());
  Files files{{config, R"({"chat_template": "configured"})"}};
  const TemplateSource configured = load(base, files).chat_template().value();
  EXPECT_EQ(configured.text, "configured");
  EXPECT_THAT(configured.origin, EndsWith("tokenizer_config.json, chat_template"));
  files["chat_template.jinja"] = "own\n";
  const TemplateSource own = load(base, files).chat_template().value();
  EXPECT_EQ(own.text, "own\n");
  EXPECT_THAT(own.origin, EndsWith("/chat_template.jinja"));
  files["chat_template.jinja"] = "caf\xE9";
  EXPECT_EQ(load(base, files).chat_template().value().text, "café");
  files["chat_template.jinja"] = "café caf\xE9";
  EXPECT_THAT(input_error_of([&] { load(base, files).chat_template(); }),
              HasSubstr("chat_template.jinja, line 1, column 10: byte 0xE9 is not valid UTF-8"));
}

TEST(ChatTemplate, OfSeveralIsTheOneNamedDefault) {
  const auto with_second = [](const char* name) {
    const Json list = Json::array(
        {{{"name", "tool_use"}, {"template", "first"}}, {{"name", name}, {"template", "second"}}});
    return load("t5/tokenizer.json", {{config, Json{{"chat_template", list}}.dump()}});
  };
  EXPECT_EQ(with_second("default").chat_template().value().text, "second");
  const Tokenizer undecided = with_second("rag");
  EXPECT_THAT(input_error_of([&] { undecided.chat_template(); }),
              AllOf(HasSubstr("tool_use, rag"), HasSubstr("\"default\"")));
}

}  // namespace
}  // namespace lockstep::testing
