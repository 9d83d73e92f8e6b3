// A loopback server that answers as the Hugging Face Hub does, and can be told to misbehave.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace lockstep::testing {

// Serves the model "org/model", which was once "old-name", and the same files as the data set
// "org/data", which was once "data". Safetensors and Parquet files are described in a redirect to a
// second server, which stands for the content network. Change the fields only while no request is
// under way.
class FakeHub {
 public:
  struct Request {
    std::string method;
    std::string file;
    std::string authorization;
    std::string range;
    bool to_content_network = false;
  };

  FakeHub();
  ~FakeHub();
  FakeHub(const FakeHub&) = delete;
  FakeHub& operator=(const FakeHub&) = delete;

  std::string endpoint() const;
  void stop();
  // The requests since the last call.
  std::vector<Request> take_requests();

  std::map<std::string, std::string> files;
  std::string commit = std::string(40, 'a');
  std::string etag;  // If not empty, given for every file in place of its hash.

  int refusals = 0;  // This many requests get the status and error code below.
  int refusal_status = 503;
  std::string refusal_code;
  std::map<std::string, std::string> refusal_headers;
  std::string gate;  // If not empty, the token without which no file is given.

  // A data set's listing. Its requests are recorded as the files "(revision)" and "(page N)".
  int page_size = 2;
  bool pages_are_elsewhere = false;  // All but the first come from the content network.
  bool pages_go_round = false;
  std::string page_text;  // If not empty, given in place of each page.

  // The content network's faults. The counts are of transfers.
  int broken_transfers = 0;   // End after 1,000 bytes.
  int stalled_transfers = 0;  // Send nothing until the next transfer begins.
  int corrupt_transfers = 0;
  bool resumes = true;

 private:
  struct Servers;
  std::unique_ptr<Servers> servers_;
};

}  // namespace lockstep::testing
