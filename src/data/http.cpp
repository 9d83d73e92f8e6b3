#include "http.hpp"

#include <curl/curl.h>

#include <array>
#include <exception>
#include <memory>

#include "lockstep/base/error.hpp"
#include "lockstep/base/heartbeat.hpp"
#include "lockstep/base/user_words.hpp"

namespace lockstep {
namespace {

constexpr int most_redirects = 10;
constexpr long partial_content = 206;

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

// One request and its reply, without following a redirect. Without a sink it is a HEAD request.
class Exchange {
 public:
  Exchange(const HttpRequest& request, const std::string& url, int64_t first, const HttpSink* sink)
      : first_(first), sink_(sink) {
    if (!curl_) throw RunError("cannot start libcurl");
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_USERAGENT, "lockstep");
    set(CURLOPT_NOSIGNAL, 1L);
#if LIBCURL_VERSION_NUM >= 0x075700
    set(CURLOPT_QUICK_EXIT, 1L);  // Otherwise a silent name server outlasts the time limit.
#endif
    set(CURLOPT_CONNECTTIMEOUT, request.connect_seconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, request.silent_seconds);
    set(CURLOPT_ERRORBUFFER, error_text_.data());
    set(CURLOPT_HEADERFUNCTION, &Exchange::on_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &Exchange::on_body);
    set(CURLOPT_WRITEDATA, this);
    if (sink == nullptr) set(CURLOPT_NOBODY, 1L);
    if (first > 0) set(CURLOPT_RANGE, fmt::format("{}-", first).c_str());
    if (!request.ca_file.empty()) set(CURLOPT_CAINFO, request.ca_file.c_str());
    if (!request.ca_folder.empty()) set(CURLOPT_CAPATH, request.ca_folder.c_str());
    if (!request.token.empty() && origin_of(url) == origin_of(request.url)) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, request.token.reveal().c_str());
    }
  }

  HttpReply perform() {
    const CURLcode code = curl_easy_perform(curl_.get());
    if (thrown_) std::rethrow_exception(thrown_);
    reply_.status = status();
    if (code != CURLE_OK) {
      reply_.failure = error_text_[0] != 0 ? error_text_.data() : curl_easy_strerror(code);
      reply_.untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    }
    return reply_;
  }

  // Where the reply redirects to; empty if it does not.
  std::string next_url() const {
    const char* url = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &url);
    return url != nullptr ? url : "";
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  long status() const {
    long code = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  void take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) reply_.headers.clear();  // A proxy's own reply comes first.
    const size_t colon = line.find(':');
    const size_t begin = line.find_first_not_of(": \t\r\n", colon);
    if (begin == std::string_view::npos) return;
    const std::string name = lower_case(line.substr(0, colon));
    reply_.headers[name] = line.substr(begin, line.find_last_not_of(" \t\r\n") + 1 - begin);
  }

  void take_body(std::string_view piece) {
    if (sink_ == nullptr || status() / 100 != 2) return;
    (*sink_)((status() == partial_content ? first_ : 0) + received_, piece);
    received_ += std::ssize(piece);
  }

  // An exception must not unwind through libcurl, so it is kept until perform() returns.
  size_t guard(void (Exchange::*take)(std::string_view), std::string_view bytes) {
    try {
      (this->*take)(bytes);
      return bytes.size();
    } catch (...) {
      thrown_ = std::current_exception();
      return 0;
    }
  }
  static size_t on_header(char* data, size_t /*one*/, size_t count, void* self) {
    return static_cast<Exchange*>(self)->guard(&Exchange::take_header, {data, count});
  }
  static size_t on_body(char* data, size_t /*one*/, size_t count, void* self) {
    return static_cast<Exchange*>(self)->guard(&Exchange::take_body, {data, count});
  }

  int64_t first_;
  const HttpSink* sink_;
  int64_t received_ = 0;
  HttpReply reply_;
  std::exception_ptr thrown_;
  std::array<char, CURL_ERROR_SIZE> error_text_{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
};

HttpReply follow(const HttpRequest& request, int64_t first, const HttpSink* sink,
                 const std::function<bool(const HttpReply&)>& is_enough) {
  std::string url = request.url;
  std::map<std::string, std::string> kept;
  for (int redirects = 0; redirects <= most_redirects; ++redirects) {
    if (!url.starts_with("https://") && !url.starts_with("http://")) {
      return {.failure = "redirected to an address that is not HTTP"};
    }
    Exchange exchange(request, url, first, sink);
    // libcurl judges a transfer's speed over the last few seconds.
    const WaitingUnderDeadline waiting(
        "a server", static_cast<double>(request.connect_seconds + request.silent_seconds + 6));
    HttpReply reply = exchange.perform();
    for (const auto& [name, value] : reply.headers) {
      if (name.starts_with("x-")) kept.emplace(name, value);
    }
    for (const auto& [name, value] : kept) reply.headers[name] = value;
    url = exchange.next_url();
    if (url.empty() || !reply.failure.empty() || is_enough(reply)) return reply;
  }
  return {.failure = "too many redirects"};
}

}  // namespace

std::string HttpReply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

HttpReply http_head(const HttpRequest& request,
                    const std::function<bool(const HttpReply&)>& is_enough) {
  return follow(request, 0, nullptr, is_enough);
}

HttpReply http_get(const HttpRequest& request, int64_t first, const HttpSink& sink) {
  return follow(request, first, &sink, [](const HttpReply&) { return false; });
}

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return "";
  const auto part = [&](CURLUPart which, unsigned flags) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, flags);
    const CurlText owned(text, curl_free);
    return std::string(owned ? owned.get() : "");
  };
  const std::string port = part(CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
  return fmt::format("{}://{}{}{}", part(CURLUPART_SCHEME, 0), part(CURLUPART_HOST, 0),
                     port.empty() ? "" : ":", port);
}

std::string url_escape(std::string_view text) {
  const CurlText escaped(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())),
                         curl_free);
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

}  // namespace lockstep
