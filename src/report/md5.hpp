// MD5, by which W&B tells files and artifacts apart.
#pragma once

#include <openssl/evp.h>

#include <array>
#include <memory>
#include <string>

#include "lockstep/base/error.hpp"

namespace lockstep {

class Md5 {
 public:
  Md5() { require(context_ ? EVP_DigestInit_ex(context_.get(), EVP_md5(), nullptr) : 0); }

  void add(std::string_view bytes) {
    require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
  }

  // Either of these ends the sum.
  std::string in_hex() {
    std::string text;
    for (const unsigned char byte : sum()) text += fmt::format("{:02x}", byte);
    return text;
  }
  std::string in_base64() {
    std::array<unsigned char, 25> text{};
    const int size = EVP_EncodeBlock(text.data(), sum().data(), sum_bytes);
    return {text.begin(), text.begin() + size};
  }

 private:
  static constexpr int sum_bytes = 16;

  static void require(int status) {
    if (status != 1) throw RunError("this OpenSSL does not compute MD5, which artifacts need");
  }
  std::array<unsigned char, sum_bytes> sum() {
    std::array<unsigned char, sum_bytes> bytes{};
    require(EVP_DigestFinal_ex(context_.get(), bytes.data(), nullptr));
    return bytes;
  }

  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free};
};

}  // namespace lockstep
