// Compiled alone: GCC allows members of private types only in the main file.
#include "fake_hub.hpp"

#include <fmt/format.h>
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
  LoopbackServer(const std::string& pattern, httplib::Server::Handler handler) {
    server_.Get(pattern, std::move(handler));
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

  void resolve(const httplib::Request& request, httplib::Response& response) {
    const std::scoped_lock lock(mutex);
    const std::string model = request.matches[1];
    const std::string revision = request.matches[2];
    const std::string file = request.matches[3];
    record(request, file, false);
    if (take_one(hub.refusals)) {
      refuse(response, hub.refusal_status, hub.refusal_code);
    } else if (model == "old-name") {
      response.set_redirect(fmt::format("/org/model/resolve/{}/{}", revision, file), 307);
    } else if (model != "org/model") {
      refuse(response, 401, "");
    } else if (revision != "main" && revision != "refs/pr/1" && revision != hub.commit) {
      refuse(response, 404, "RevisionNotFound");
    } else if (!hub.files.contains(file)) {
      refuse(response, 404, "EntryNotFound");
    } else {
      describe(file, response);
    }
  }

  void describe(const std::string& file, httplib::Response& response) const {
    const std::string& contents = hub.files.at(file);
    const std::string tag = hub.etag.empty() ? sha256(contents) : hub.etag;
    response.set_header("X-Repo-Commit", hub.commit);
    if (file.ends_with(".safetensors")) {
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
  LoopbackServer content_network{"/(.+)", [this](const auto& in, auto& out) { send(in, out); }};
  LoopbackServer front{"/(.+)/resolve/(.+)/([^/]+)",
                       [this](const auto& in, auto& out) { resolve(in, out); }};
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
