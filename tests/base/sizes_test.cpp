#include "lockstep/base/sizes.hpp"

#include <gtest/gtest.h>

namespace lockstep {
namespace {

TEST(Sizes, AreDecimalOrBinaryInAnyCaseAndMayBeZero) {
  EXPECT_EQ(parse_bytes("5GB"), 5'000'000'000);
  EXPECT_EQ(parse_bytes("1.5 mib"), 3 << 19);
  EXPECT_EQ(parse_bytes("4096"), 4096);
  EXPECT_EQ(parse_bytes("0GiB"), 0);
  for (const char* text : {"", "GB", "-1GB", "5G", "nan", "inf", "1e30TB", "1e999", "5GBs"}) {
    EXPECT_EQ(parse_bytes(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace lockstep
