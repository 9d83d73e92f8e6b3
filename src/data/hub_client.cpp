#include "hub_client.hpp"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <cmath>
#include <memory>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "lockstep/base/environment.hpp"
#include "lockstep/base/error.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/json.hpp"
#include "lockstep/base/progress.hpp"
#include "lockstep/base/wording.hpp"

namespace lockstep {
namespace {

constexpr int most_tries = 4;
constexpr long quick_seconds = 3;
constexpr int64_t longest_wait_seconds = 300;  // The Hub's rate limits last five minutes.
constexpr int64_t mebibyte = int64_t{1} << 20;
constexpr int64_t largest_page = 64 * mebibyte;
constexpr size_t most_pages = 10'000;  // Of 1,000 files each.

// A large file is described in the redirect to where it is stored.
bool describes_linked_file(const HttpReply& reply) {
  return reply.status / 100 == 3 && reply.headers.contains("x-repo-commit") &&
         reply.headers.contains("x-linked-etag") && reply.headers.contains("x-linked-size");
}

bool may_pass(const HttpReply& reply) {
  if (!reply.failure.empty()) return !reply.untrusted;
  return reply.status == 408 || reply.status == 429 || reply.status >= 500;
}

std::string cause_of(const HttpReply& reply) {
  if (!reply.failure.empty()) return reply.failure;
  return fmt::format("HTTP {}{}", reply.status, reply.status == 429 ? ", too many requests" : "");
}

// From Retry-After, or from the Hub's own header, RateLimit: "api";r=0;t=55
int64_t seconds_asked_for(const HttpReply& reply) {
  std::string limit = reply.header("ratelimit");
  std::erase(limit, ' ');
  const std::string_view spent = ";r=0;t=";
  const size_t at = limit.find(spent);
  if (reply.status != 429 || at == std::string::npos) {
    return parse_natural(reply.header("retry-after")).value_or(0);
  }
  limit.erase(0, at + spent.size());
  return parse_natural(limit.substr(0, limit.find_first_of(",;"))).value_or(0);
}

// From a header such as <URL>; rel="prev", <URL>; rel="next". Empty on the last page.
std::string next_page_in(const std::string& links) {
  for (size_t open = links.find('<'); open != std::string::npos;) {
    const size_t close = std::min(links.find('>', open), links.size());
    const size_t following = links.find('<', close);
    std::string role = links.substr(close, following - close);
    std::erase(role, '"');
    if (role.find("rel=next") != std::string::npos) return links.substr(open + 1, close - open - 1);
    open = following;
  }
  return "";
}

[[noreturn]] void fail_as_no_hub(const std::string& origin, const std::string& wanted) {
  throw RunError("{} did not give {} as a Hugging Face hub does; check HF_ENDPOINT and any proxy",
                 origin, wanted);
}

std::string sha256_of(const File& file) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                                     EVP_MD_CTX_free);
  if (!hash || EVP_DigestInit_ex(hash.get(), EVP_sha256(), nullptr) != 1) {
    throw RunError("OpenSSL cannot compute SHA-256");
  }
  std::vector<char> piece(mebibyte);
  const int64_t size = file.size();
  for (int64_t at = 0; at < size; at += mebibyte) {
    const size_t count = std::min(mebibyte, size - at);
    file.read_at(at, piece.data(), count);
    EVP_DigestUpdate(hash.get(), piece.data(), count);
  }
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal_ex(hash.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

// A large file's tag is its SHA-256. A small one's means what the server chooses.
bool is_intact(const File& local, const RemoteFile& remote) {
  return local.size() == remote.size &&
         (remote.etag.size() != 64 || sha256_of(local) == remote.etag);
}

void check_space(const File& out, const RemoteFile& file) {
  std::error_code unknown;
  const fs::space_info space = fs::space(out.path(), unknown);
  const int64_t needed = file.size - out.size();
  if (unknown || space.capacity == 0 || std::cmp_less_equal(needed, space.available)) return;
  throw RunError("{} needs {}, but the disk of {} has {} free", file.name, format_bytes(needed),
                 out.path().parent_path().string(),
                 format_bytes(static_cast<int64_t>(space.available)));
}

}  // namespace

HubClient::HubClient(HubSettings settings, RepositoryName repository, Log& log)
    : settings_(std::move(settings)), repository_(std::move(repository)), log_(log) {}

// Below the endpoint.
std::string HubClient::address() const {
  return (repository_.kind == RepositoryKind::dataset ? "datasets/" : "") + repository_.name;
}

HttpRequest HubClient::request_to(std::string url, Patience patience) const {
  const bool is_at_hub = origin_of(url) == origin();  // A link to a next page may lead elsewhere.
  HttpRequest request{.url = std::move(url),
                      .token = is_at_hub ? settings_.token : Secret(),
                      .silent_seconds = settings_.lookup_seconds,
                      .ca_file = settings_.ca_file,
                      .ca_folder = settings_.ca_folder};
  if (patience == Patience::one_quick_try) {
    request.connect_seconds = quick_seconds;
    request.silent_seconds = std::min(request.silent_seconds, quick_seconds);
  }
  return request;
}

HttpRequest HubClient::request_for(const std::string& revision, const std::string& file,
                                   Patience patience) const {
  std::string url =
      fmt::format("{}/{}/resolve/{}", settings_.endpoint, address(), url_escape(revision));
  for (const fs::path& segment : fs::path(file)) url += "/" + url_escape(segment.native());
  return request_to(std::move(url), patience);
}

Json HubClient::ask(std::string& url, const std::string& revision, Patience patience) const {
  const HttpRequest request = request_to(url, patience);
  for (int failures = 1;; ++failures) {
    std::string body;
    const HttpReply reply = http_get(request, 0, [&](int64_t position, std::string_view piece) {
      if (position > largest_page) fail_as_no_hub(origin(), "a list of files");
      body += piece;
    });
    if (reply.ok()) {
      url = next_page_in(reply.header("link"));
      if (url.starts_with('/')) url = origin_of(request.url) + url;
      try {
        return parse_json(body, "");
      } catch (const InputError&) {
        fail_as_no_hub(origin(), "JSON");
      }
    }
    if (patience == Patience::one_quick_try || !wait_to_retry(reply, failures, "the listing")) {
      fail(reply, revision);
    }
  }
}

std::string HubClient::commit_of(const std::string& revision, Patience patience) const {
  std::string url = fmt::format("{}/api/{}/revision/{}?expand=sha", settings_.endpoint, address(),
                                url_escape(revision));
  const Json answer = ask(url, revision, patience);
  const auto commit = answer.find("sha");
  if (commit == answer.end() || !commit->is_string() ||
      !is_commit_hash(commit->get<std::string>())) {
    fail_as_no_hub(origin(), "the commit of " + repository_.name);
  }
  return commit->get<std::string>();
}

void HubClient::list(const std::string& commit,
                     const std::function<void(const Json&)>& visit) const {
  std::string url =
      fmt::format("{}/api/{}/tree/{}?recursive=true", settings_.endpoint, address(), commit);
  for (std::set<std::string> asked; !url.empty();) {
    if (!asked.insert(url).second || asked.size() > most_pages) {
      throw RunError("{} lists the files of {} without end", origin(), repository_.name);
    }
    const Json page = ask(url, commit, Patience::retries);
    if (!page.is_array()) fail_as_no_hub(origin(), "a list of files");
    for (const Json& entry : page) visit(entry);
  }
}

HubAnswer HubClient::look_up(const std::string& revision, const std::string& file,
                             Patience patience) const {
  const HttpRequest request = request_for(revision, file, patience);
  for (int failures = 1;; ++failures) {
    const HttpReply reply = http_head(request, describes_linked_file);
    if (reply.ok() || describes_linked_file(reply)) return {describe(file, reply)};
    const std::string code = reply.header("x-error-code");
    if (reply.status == 404 && (code.empty() || code == "EntryNotFound")) {
      return {.surely_absent = !code.empty()};
    }
    if (patience == Patience::one_quick_try || !wait_to_retry(reply, failures, file)) {
      fail(reply, revision);
    }
  }
}

RemoteFile HubClient::describe(const std::string& file, const HttpReply& reply) const {
  const auto linked_or = [&](const std::string& linked, const std::string& plain) {
    return reply.header(reply.headers.contains(linked) ? linked : plain);
  };
  std::string etag = linked_or("x-linked-etag", "etag");
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-'; };
  const std::optional<int64_t> size = parse_natural(linked_or("x-linked-size", "content-length"));
  const std::string commit = reply.header("x-repo-commit");
  if (!size || !is_commit_hash(commit) || etag.empty() || !std::ranges::all_of(etag, is_plain)) {
    fail_as_no_hub(origin(), "the commit, tag and size of " + file);
  }
  return {file, commit, etag, *size};
}

void HubClient::download(const RemoteFile& file, const fs::path& partial) const {
  log_.info("downloading {} of {} ({})", file.name, repository_.name, format_bytes(file.size));
  // A second, fresh try mends a damaged start that an earlier job left.
  for (const bool fresh : {false, true}) {
    File out = fresh ? File::create(partial) : File::update(partial);
    check_space(out, file);
    transfer(file, out);
    if (is_intact(out, file)) {
      out.sync_and_close();
      return;
    }
    if (!fresh) log_.warn("{} does not match its checksum or size; starting again", file.name);
  }
  std::error_code ignored;
  fs::remove(partial, ignored);
  throw RunError("{} arrived damaged twice: it does not match the checksum or size that {} gives",
                 file.name, origin());
}

void HubClient::transfer(const RemoteFile& file, File& out) const {
  HttpRequest request = request_for(file.commit, file.name, Patience::retries);
  request.silent_seconds = settings_.download_seconds;
  Progress progress(log_, file.name + ", MiB", file.size / mebibyte, out.size() / mebibyte);
  const HttpSink sink = [&](int64_t position, std::string_view piece) {
    const int64_t end = position + std::ssize(piece);
    if (end > file.size) {
      throw RunError("{} sent more than the {} of {}", origin(), counted(file.size, "byte"),
                     file.name);
    }
    out.write_at(position, piece.data(), piece.size());
    progress.update(end / mebibyte);
  };
  for (int failures = 0; out.size() < file.size;) {
    const int64_t before = out.size();
    HttpReply reply = http_get(request, before, sink);
    if (out.size() == file.size) return;
    if (reply.ok()) reply.failure = "the file ended early";
    // A link that breaks often but moves forward gets there in the end.
    failures = out.size() > before ? 1 : failures + 1;
    if (!wait_to_retry(reply, failures, file.name)) fail(reply, file.commit);
  }
}

bool HubClient::wait_to_retry(const HttpReply& reply, int failures, const std::string& file) const {
  if (!may_pass(reply) || failures >= most_tries) return false;
  const int64_t asked = seconds_asked_for(reply);
  const double seconds = std::max(std::ldexp(settings_.retry_seconds, failures - 1),
                                  static_cast<double>(std::min(asked, longest_wait_seconds)));
  log_.warn("{} of {}: {}; trying again in {:g} s", file, repository_.name, cause_of(reply),
            seconds);
  const WaitingUnderDeadline waiting("another try at the Hub", seconds);
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  return true;
}

// The server's own words are left out of these messages, since they may repeat the token.
void HubClient::fail(const HttpReply& reply, const std::string& revision) const {
  if (reply.untrusted) {
    throw RunError("cannot trust {}: {}; set REQUESTS_CA_BUNDLE to your site's certificates",
                   origin(), reply.failure);
  }
  if (!reply.failure.empty()) throw HubUnreachable("cannot reach {}: {}", origin(), reply.failure);
  const std::string code = reply.header("x-error-code");
  if (code == "RevisionNotFound")
    throw InputError("{} has no revision \"{}\"", repository_.name, revision);
  const std::string remedy =
      settings_.token.empty() ? "set HF_TOKEN to the token of an account that has access"
                              : fmt::format("check that the token from {} is valid and has access",
                                            settings_.token_origin);
  if (code == "GatedRepo") {
    throw InputError("{} is gated: accept its terms at {}/{}, and {}", repository_.name, origin(),
                     address(), remedy);
  }
  // The Hub answers alike for a repository that is private and one that does not exist.
  if (reply.status == 401 || reply.status == 403 || (reply.status == 404 && code.empty()) ||
      code == "RepoNotFound") {
    throw InputError(
        "{} is not a folder here, and {} has no such {} or refuses it ({}); check the "
        "spelling, or if it is private, {}",
        repository_.name, origin(), repository_.noun(), cause_of(reply), remedy);
  }
  throw RunError("{} answered {}", origin(), cause_of(reply));
}

}  // namespace lockstep
