#include "html.hpp"

#include <cmath>

#include "lockstep/base/json.hpp"
#include "lockstep/base/wording.hpp"
#include "lockstep/text/utf8.hpp"

namespace lockstep {
namespace {

constexpr std::string_view style_sheet = R"(
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1b2028; --dim: #5b6472;
  --rule: #e1e5eb; --bad: #b42318; --best: #b45309; --faint: #a3acb9;
  --c0: #2563eb; --c1: #db2777; --c2: #0d9467; --c3: #8b5cf6; --c4: #0e96b5; }
@media (prefers-color-scheme: dark) {
  :root { --page: #11151b; --card: #1a2029; --ink: #e7eaf0; --dim: #9ba6b5; --rule: #2d3643;
    --bad: #ff8b80; --best: #fbbf24; --faint: #5a6676;
    --c0: #60a5fa; --c1: #f472b6; --c2: #34d399; --c3: #b69cfb; --c4: #45d5ee; } }
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 24px; max-width: 1240px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; }
h1 { font-size: 24px; margin: 0; }
h2 { font-size: 17px; margin: 28px 0 10px; }
h1, p, figcaption, .tiles div, .pairs td, .pairs th, pre { overflow-wrap: anywhere; }
p { margin: 4px 0 12px; color: var(--dim); }
a { color: var(--c0); }
.failure { color: var(--bad); }
.card, figure, .tiles div, pre { background: var(--card); border: 1px solid var(--rule);
  border-radius: 8px; padding: 12px 14px; margin: 0; }
.card { overflow-x: auto; }
.snug { width: fit-content; max-width: 100%; }
pre { white-space: pre-wrap; }
.grid { display: grid; gap: 12px; align-items: start;
  grid-template-columns: repeat(auto-fill, minmax(min(100%, 350px), 1fr)); }
.grid.wide { grid-template-columns: repeat(auto-fill, minmax(min(100%, 480px), 1fr)); }
.tiles { display: grid; gap: 12px; grid-template-columns: repeat(auto-fit, minmax(160px, 1fr));
  color: var(--dim); }
.tiles b { display: block; font-size: 21px; color: var(--ink); }
figcaption, summary { font-weight: 600; margin-bottom: 4px; }
summary { cursor: pointer; }
details.card { margin-top: 12px; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: 4px 14px 4px 0; vertical-align: top; }
th { font-weight: 400; color: var(--dim); }
tr + tr { border-top: 1px solid var(--rule); }
.pairs th { min-width: 8em; }
.number { text-align: right; white-space: nowrap; }
.winner td { font-weight: 700; }
.bar { height: 12px; min-width: 1px; margin-top: 4px; border-radius: 2px; background: var(--c0); }
.matrix { width: auto; font-size: 12px; }
.matrix tr { border: 0; }
.matrix th { padding: 2px 8px; text-align: right; vertical-align: middle; white-space: nowrap; }
.matrix thead th { padding: 6px 0; text-align: center; vertical-align: bottom; }
.matrix tfoot th + th { padding: 4px 2px; text-align: center; }
.matrix .upright span { writing-mode: vertical-rl; transform: rotate(180deg); }
.matrix td { min-width: 38px; height: 32px; padding: 0 3px; text-align: center;
  vertical-align: middle; border: 1px solid var(--rule); }
.legend span { margin-right: 14px; white-space: nowrap; display: inline-block; }
.legend i { display: inline-block; width: 14px; height: 4px; margin: 0 5px 3px 0;
  background: currentColor; }
svg { display: block; width: 100%; }
svg text { fill: var(--dim); font-size: 11px; }
svg line { stroke: var(--rule); }
svg polyline { fill: none; stroke: currentColor; stroke-width: 1.7; stroke-linejoin: round; }
svg circle { fill: currentColor; }
svg .best line { stroke: var(--best); stroke-dasharray: 4 3; }
svg .best text { fill: var(--best); font-weight: 600; }
svg .best circle { fill: none; stroke: var(--best); stroke-width: 2; }
)";

}  // namespace

std::string escaped(std::string_view text) {
  std::string markup;
  for (const char letter : mended_utf8(text)) {
    if (std::string_view("&<>\"'").find(letter) != std::string_view::npos) {
      markup += fmt::format("&#{};", static_cast<int>(letter));
    } else if (static_cast<unsigned char>(letter) < ' ' && letter != '\n' && letter != '\t') {
      markup += replacement_character;
    } else {
      markup += letter;
    }
  }
  return markup;
}

std::string page_of(std::string_view title, std::string_view subtitle, const Html& body) {
  return html(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title><style>{1}</style></head>
<body><h1>{0}</h1><p>{2}</p>
{3}</body></html>
)",
              title, Html{std::string(style_sheet)}, subtitle, body)
      .markup;
}

Html section_of(std::string_view heading, const Html& body) {
  return body.markup.empty() ? body : html("<h2>{}</h2>\n{}\n", heading, body);
}

Html tiles_of(const NamedTexts& figures) {
  Html tiles;
  for (const auto& [name, value] : figures) tiles += html("<div>{}<b>{}</b></div>", name, value);
  return html("<div class=\"tiles\">{}</div>\n", tiles);
}

Html table_of(const NamedTexts& rows) {
  Html cells;
  for (const auto& [name, value] : rows)
    cells += html("<tr><th>{}</th><td>{}</td></tr>\n", name, value);
  return html("<table class=\"pairs\">{}</table>", cells);
}

std::string shown_number(double value) {
  const double size = std::abs(value);
  return size >= 1e3 && size < 1e9 ? format_count(std::llround(value))
                                   : fmt::format("{:.4g}", value);
}

std::string shown_seconds(double seconds) {
  if (seconds >= 60) return format_duration(seconds);
  return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 1);
}

std::string shown_json(const std::string& json) {
  if (!json.starts_with('"')) return json;
  const Json value = Json::parse(json, nullptr, false);
  return value.is_string() ? value.get<std::string>() : json;
}

std::string shortened(std::string_view text, size_t most) {
  const std::u32string codes = decode_utf8(mended_utf8(text));
  return encode_utf8(codes.size() <= most ? codes : codes.substr(0, most - 1) + U'\u2026');
}

}  // namespace lockstep
