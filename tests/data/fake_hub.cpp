// Compiled alone: GCC allows members of private types only in the main file.
#include "fake_hub.hpp"

#include <fmt/ranges.h>
#include <httplib.h>
#include <openssl/sha.h>

#include <array>
#include <atomic>
#include <mutex>
#include <thread>
#include <utility>

namespace lockstep::testing {
namespace {

std::string sha256(const std::string& contents) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(contents.data()), contents.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

bool is_large(const std::string& file) {
  return file.ends_with(".safetensors") || file.ends_with(".parquet");
}

bool take_one(int& count) {
  if (count == 0) return false;
  --count;
  return true;
}

void refuse(httplib::Response& response, int status, const std::string& code) {
  response.status = status;
  if (!code.empty()) response.set_header("X-Error-Code", code);
}

class LoopbackServer {
 public:
  struct Route {
    std::string pattern;
    httplib::Server::Handler handler;
  };

  explicit LoopbackServer(const std::vector<Route>& routes) {
    for (const Route& route : routes) server_.Get(route.pattern, route.handler);
    url_ = fmt::format("http://127.0.0.1:{}", server_.bind_to_any_port("127.0.0.1"));
    thread_ = std::thread([this] { server_.listen_after_bind(); });
    while (!server_.is_running()) std::this_thread::yield();
  }
  ~LoopbackServer() { stop(); }
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;

  const std::string& url() const { return url_; }
  void stop() {
    if (!thread_.joinable()) return;
    server_.stop();
    thread_.join();
  }

 private:
  httplib::Server server_;
  std::string url_;
  std::thread thread_;
};

}  // namespace

struct FakeHub::Servers {
  explicit Servers(FakeHub& owner) : hub(owner) {}

  void record(const httplib::Request& request, const std::string& file, bool to_content_network) {
    requests.push_back({request.method, file, request.get_header_value("Authorization"),
                        request.get_header_value("Range"), to_content_network});
  }

  // Records the request, and refuses it if one is to be refused.
  bool is_refused(const httplib::Request& request, httplib::Response& response,
                  const std::string& file, bool to_content_network = false) {
    record(request, file, to_content_network);
    if (!take_one(hub.refusals)) return false;
    refuse(response, hub.refusal_status, hub.refusal_code);
    for (const auto& [name, value] : hub.refusal_headers) response.set_header(name, value);
    return true;
  }

  // Answers unless the request is for the repository `known`, at a revision that it has.
  bool is_elsewhere(const httplib::Request& request, httplib::Response& response,
                    const std::string& known, const std::string& former) const {
    const std::string revision = request.matches[2];
    if (request.matches[1] == former) {
      std::string target = request.target;
      const size_t at = target.find("/" + former + "/") + 1;
      response.set_redirect(target.replace(at, former.size(), known), 307);
    } else if (request.matches[1] != known) {
      refuse(response, 401, "");
    } else if (revision != "main" && revision != "refs/pr/1" && revision != hub.commit) {
      refuse(response, 404, "RevisionNotFound");
    } else {
      return false;
    }
    return true;
  }

  void resolve(const httplib::Request& request, httplib::Response& response) {
    const std::scoped_lock lock(mutex);
    const std::string file = request.matches[3];
    const bool of_data = request.path.starts_with("/datasets/");
    if (is_refused(request, response, file) ||
        is_elsewhere(request, response, of_data ? "org/data" : "org/model",
                     of_data ? "data" : "old-name")) {
      return;
    }
    if (!hub.gate.empty() && request.get_header_value("Authorization") != "Bearer " + hub.gate) {
      refuse(response, request.has_header("Authorization") ? 403 : 401, "GatedRepo");
    } else if (!hub.files.contains(file)) {
      refuse(response, 404, "EntryNotFound");
    } else {
      describe(file, response);
    }
  }

  void tell_commit(const httplib::Request& request, httplib::Response& response) {
    const std::scoped_lock lock(mutex);
    if (is_refused(request, response, "(revision)") ||
        is_elsewhere(request, response, "org/data", "data"))
      return;
    response.set_content(fmt::format(R"({{"id": "org/data", "sha": "{}"}})", hub.commit),
                         "application/json");
  }

  // Folders are listed too, and without "recursive" only what is at the top.
  std::vector<std::string> entries(bool recursive) const {
    std::map<std::string, std::string> by_path;
    for (const auto& [file, contents] : hub.files) {
      const std::string top = file.substr(0, file.find('/'));
      if (top != file)
        by_path[top] = fmt::format(R"({{"type": "directory", "size": 0, "path": "{}"}})", top);
      if (top != file && !recursive) continue;
      const std::string large =
          fmt::format(R"(, "lfs": {{"oid": "{}", "size": {}, "pointerSize": 131}})",
                      sha256(contents), contents.size());
      by_path[file] = fmt::format(R"({{"type": "file", "oid": "{}", "size": {}, "path": "{}"{}}})",
                                  sha256(contents).substr(0, 40), contents.size(), file,
                                  is_large(file) ? large : "");
    }
    std::vector<std::string> list;
    list.reserve(by_path.size());
    for (const auto& [path, entry] : by_path) list.push_back(entry);
    return list;
  }

  void list(const httplib::Request& request, httplib::Response& response, bool to_content_network) {
    const std::scoped_lock lock(mutex);
    const int page = request.has_param("cursor") ? std::stoi(request.get_param_value("cursor")) : 0;
    if (is_refused(request, response, fmt::format("(page {})", page), to_content_network) ||
        is_elsewhere(request, response, "org/data", "data")) {
      return;
    }
    const std::vector<std::string> all = entries(request.get_param_value("recursive") == "true");
    const auto at_page = [&](int number) {
      return all.begin() + std::min<int64_t>(number * hub.page_size, std::ssize(all));
    };
    if (at_page(page + 1) != all.end() || hub.pages_go_round) {
      response.set_header("Link",
                          fmt::format(R"(<{}{}?recursive=true&cursor={}>; rel="next")",
                                      (hub.pages_are_elsewhere ? content_network : front).url(),
                                      request.path, hub.pages_go_round ? 1 : page + 1));
    }
    const std::string text = fmt::format("[{}]", fmt::join(at_page(page), at_page(page + 1), ", "));
    response.set_content(hub.page_text.empty() ? text : hub.page_text, "application/json");
  }

  void describe(const std::string& file, httplib::Response& response) const {
    const std::string& contents = hub.files.at(file);
    const std::string tag = hub.etag.empty() ? sha256(contents) : hub.etag;
    response.set_header("X-Repo-Commit", hub.commit);
    if (is_large(file)) {
      response.set_header("X-Linked-Etag", '"' + tag + '"');
      response.set_header("X-Linked-Size", std::to_string(contents.size()));
      response.set_redirect(content_network.url() + "/" + file);
    } else {
      response.set_header("ETag", "W/\"" + tag.substr(0, 40) + '"');
      response.set_content(contents, "text/plain");
    }
  }

  void send(const httplib::Request& request, httplib::Response& response) {
    const std::scoped_lock lock(mutex);
    record(request, request.matches[1], true);
    std::string contents = hub.files.at(request.matches[1]);
    if (take_one(hub.corrupt_transfers)) contents.back() ^= 1;
    // The library serves ranges by itself, and has no switch for that.
    if (!hub.resumes) const_cast<httplib::Request&>(request).ranges.clear();
    const bool broken = take_one(hub.broken_transfers);
    const bool stalled = take_one(hub.stalled_transfers);
    const int number = ++transfers;
    response.set_content_provider(contents.size(), "application/octet-stream",
                                  [=, this](size_t offset, size_t length, httplib::DataSink& sink) {
                                    while (stalled && transfers == number) {
                                      std::this_thread::sleep_for(std::chrono::milliseconds(10));
                                    }
                                    sink.write(contents.data() + offset,
                                               broken ? std::min<size_t>(length, 1000) : length);
                                    return !broken;
                                  });
  }

  FakeHub& hub;
  std::mutex mutex;
  std::vector<Request> requests;
  std::atomic<int> transfers = 0;
  static constexpr const char* listing = "/api/datasets/(.+)/tree/(.+)";
  LoopbackServer content_network{
      {{listing, [this](const auto& in, auto& out) { list(in, out, true); }},
       {"/(.+)", [this](const auto& in, auto& out) { send(in, out); }}}};
  LoopbackServer front{{{listing, [this](const auto& in, auto& out) { list(in, out, false); }},
                        {"/api/datasets/(.+)/revision/(.+)",
                         [this](const auto& in, auto& out) { tell_commit(in, out); }},
                        {"/(?:datasets/)?(.+)/resolve/(refs/pr/1|[^/]+)/(.+)",
                         [this](const auto& in, auto& out) { resolve(in, out); }}}};
};

FakeHub::FakeHub() : servers_(std::make_unique<Servers>(*this)) {}

FakeHub::~FakeHub() { ++servers_->transfers; }  // Ends a transfer that is still stalled.

std::string FakeHub::endpoint() const { return servers_->front.url(); }

void FakeHub::stop() { servers_->front.stop(); }

std::vector<FakeHub::Request> FakeHub::take_requests() {
  const std::scoped_lock lock(servers_->mutex);
  return std::exchange(servers_->requests, {});
}

}  // namespace lockstep::testing
