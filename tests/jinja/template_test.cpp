#include "lockstep/jinja/template.hpp"

#include <gmock/gmock.h>

#include "lockstep/base/error.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/random.hpp"
#include "support/files.hpp"

namespace lockstep::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class Jinja : public ::testing::Test {
 protected:
  jinja::Rendering render(const std::string& source) const {
    const std::tm now{
        .tm_min = 6, .tm_hour = 5, .tm_mday = 4, .tm_mon = 2, .tm_year = 121, .tm_wday = 4};
    return jinja::Template(source, "t.jinja").render(expected["variables"], now);
  }
  std::string error_of(const std::string& source) const {
    return input_error_of([&] { render(source); });
  }

  const Json expected = read_json(source_path("tests/jinja/fixtures/expected.json"));
};

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST_F(Jinja, WritesWhatJinja2WritesAndRefusesWhatItRefuses) {
  ASSERT_GT(expected["cases"].size(), 50);
  for (const Json& item : expected["cases"]) {
    const std::string source = item[0];
    SCOPED_TRACE(source);
    if (item[1].is_null()) {
      EXPECT_THAT(error_of(source), StartsWith("t.jinja, line 1: "));
    } else {
      std::string text;
      EXPECT_EQ(input_error_of([&] { text = render(source).text; }), "(no error)");
      EXPECT_EQ(text, item[1].get<std::string>());
    }
  }
}

TEST_F(Jinja, NamesWhatItDoesNotSupportWithTheLine) {
  for (const auto& [source, name] : std::vector<std::pair<std::string, std::string>>{
           {"{% include 'other' %}", "the tag \"include\""},
           {"{% call m() %}{% endcall %}", "the tag \"call\""},
           {"{% for a in [] recursive %}{% endfor %}", "a \"recursive\" loop"},
           {"{{ 'a'|wordwrap }}", "the filter \"wordwrap\""},
           {"{{ '11'|int(base=2) }}", "the argument \"base\""},
           {"{{ 'a' is lower }}", "the test \"lower\""},
           {"{{ 'a'.zfill(3) }}", "the method \"zfill\""},
           {"{{ lipsum() }}", "the function \"lipsum\""},
           {"{{ '{:3}'.format(1) }}", "the format {:3}"},
           {"{{ numbers|select }}", "printing a generator"}}) {
    EXPECT_EQ(error_of("a\n{# b\n#}" + source), "t.jinja, line 3: " + name + " is not supported");
  }
}

TEST_F(Jinja, SaysWhereAndWhyATemplateFails) {
  EXPECT_EQ(error_of("{% macro m() %}\n{{ raise_exception('No ' ~ 2) }}{% endmacro %}\n{{ m() }}"),
            "t.jinja, line 2: the template says: No 2");
  EXPECT_EQ(error_of("{{ 'a\n' +\n chat[0].text }}"), "t.jinja, line 2: a dict has no 'text'");
  EXPECT_EQ(error_of("\n{% if 1 %}\n\n{{ 1 }}"), "t.jinja, line 2: the block has no \"endif\"");
  EXPECT_EQ(error_of("\n{{ 1\n\n"), "t.jinja, line 2: the tag is never closed with }}");
  EXPECT_THAT(error_of("{{ numbers.append(1) }}"), HasSubstr("\"append\" would change a list"));
  EXPECT_THAT(error_of("{{ 2 ** 63 }}"), HasSubstr("does not fit in 64 bits"));
}

TEST_F(Jinja, ReportsTheBytesOfEachGenerationBlock) {
  const auto [text, generated] =
      render("{% for w in ['é', 'bc'] %}<{% generation %}{{ w }}{% endgeneration %}>{% endfor %}");
  EXPECT_EQ(text, "<é><bc>");
  EXPECT_THAT(generated, ElementsAre(Range{1, 3}, Range{5, 7}));
  EXPECT_THAT(error_of("{% set a %}{% generation %}b{% endgeneration %}{% endset %}"),
              HasSubstr("\"generation\" inside"));
}

TEST_F(Jinja, BoundsNesting) {
  for (const std::string& source :
       {"{{ " + repeated("(", 5000), "{{ " + repeated("not ", 5000), "{{ " + repeated("-", 5000),
        "{{ 1" + repeated("+1", 5000) + " }}", "{{ a" + repeated("|d", 5000) + " }}",
        repeated("{% if 1 %}", 5000), "{% set " + repeated("(", 5000) + " %}",
        std::string("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}"),
        std::string("{% macro m(a=m()) %}{% endmacro %}{{ m() }}"),
        std::string("{% set n = namespace(a=1) %}{% for i in range(999) %}{% set n.a = [n.a] %}"
                    "{% endfor %}")}) {
    const std::string closed = source.starts_with("{{") ? source + " }}" : source;
    EXPECT_THAT(error_of(closed), HasSubstr(" deep")) << source.substr(0, 40);
  }
}

TEST_F(Jinja, BoundsSizeAndWork) {
  const auto looping = [](const std::string& start, const std::string& body) {
    return "{% set n = namespace(a=" + start + ") %}{% for i in range(99999) %}" + body +
           "{% endfor %}";
  };
  for (const std::string& source :
       {std::string("{{ 'ab' * 10 ** 18 }}"), looping("'a'", "{% set n.a = n.a ~ n.a %}"),
        looping("1", "{% set n.a = [n.a, n.a] %}"), looping("'a' * 99999", "{{ n.a }}"),
        std::string("{{ ('a' * 9999).replace('a', 'b' * 9999) }}")}) {
    EXPECT_THAT(error_of(source), HasSubstr("grows beyond 64 MiB")) << source;
  }
  EXPECT_THAT(error_of(looping("['a' * 99999] * 99", "{% if n.a is none %}{% endif %}")),
              HasSubstr("more than 10000000 steps"));
  EXPECT_THAT(error_of(looping("'a' * 99999", "{% set b = n.a ~ n.a %}")),
              HasSubstr("more than 1024 MiB of values"));
}

TEST_F(Jinja, BoundsTheWorkOfASingleStep) {
  for (const char* source : {"{{ 'a' * 9999999 ~ 'b' in 'a' * 19999999 }}",
                             "{{ ('a' * 9999999).strip('b' * 9999999 ~ 'a') }}",
                             "{{ (['a' * 999999] * 60)|select('in', 'a' * 9999999)|list }}"}) {
    EXPECT_THAT(error_of(source), HasSubstr("copies or compares more than")) << source;
  }
  EXPECT_THAT(error_of("{% set r = range(99999) %}{{ dict(" + repeated("*r, ", 999) + ") }}"),
              HasSubstr("grows beyond 64 MiB"));
  EXPECT_LT(error_of("{{ {}['a' * 99999].b }}").size(), 2000);
  EXPECT_THAT(error_of(std::string(2 << 20, 'a')), HasSubstr("larger than the limit of 1 MiB"));
}

TEST_F(Jinja, ADamagedTemplateGivesTextOrAnErrorWithItsLine) {
  const Json& cases = expected["cases"];
  const RandomKey key(7);
  uint32_t draws = 0;
  const auto below = [&](size_t count) { return key.bits(draws++) % count; };
  const auto any_source = [&] { return cases[below(cases.size())][0].get<std::string>(); };
  int rendered = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    std::string source = any_source();
    for (size_t edits = 1 + below(2); edits > 0; --edits) {
      const std::string donor = any_source();
      source.replace(below(source.size() + 1), below(5),
                     donor.substr(below(donor.size()), below(8)));
    }
    const std::string error = error_of(source);
    if (error == "(no error)") {
      ++rendered;
    } else {
      ASSERT_THAT(error, StartsWith("t.jinja, line ")) << source;
    }
  }
  EXPECT_GT(rendered, 200);
}

}  // namespace
}  // namespace lockstep::testing
