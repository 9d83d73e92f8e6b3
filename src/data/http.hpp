// HEAD and GET requests that follow redirects and show a token to one server only.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "lockstep/base/secret.hpp"

namespace lockstep {

struct HttpRequest {
  std::string url;
  Secret token;  // Sent to the scheme, host and port of `url`, and nowhere else.
  long connect_seconds = 10;
  long silent_seconds = 10;  // How long a connection may carry nothing.
  std::string ca_file;       // Empty for the system's certificates.
  std::string ca_folder;
};

struct HttpReply {
  long status = 0;
  std::map<std::string, std::string> headers;  // By lower-case name.
  std::string failure;     // Why there was no complete answer; empty if there was one.
  bool untrusted = false;  // The failure is one of certificates, which no retry mends.

  bool ok() const { return failure.empty() && status / 100 == 2; }
  // Empty if there is no such header.
  std::string header(const std::string& name) const;
};

// Follows redirects until a reply `is_enough`. Headers of earlier replies that begin with "x-" are
// kept, since a server describes a file there before it hands over to a content network.
HttpReply http_head(const HttpRequest& request,
                    const std::function<bool(const HttpReply&)>& is_enough);

// Takes each piece of a successful reply, with its position in the file.
using HttpSink = std::function<void(int64_t position, std::string_view piece)>;

// Asks for the bytes from `first` on. A server that cannot resume starts again at position 0.
HttpReply http_get(const HttpRequest& request, int64_t first, const HttpSink& sink);

// The URL's scheme, host and port, without any password in it.
std::string origin_of(const std::string& url);

// Percent-encodes one segment of a URL's path.
std::string url_escape(std::string_view text);

}  // namespace lockstep
