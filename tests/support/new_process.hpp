#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <iostream>

namespace ferry::test {

inline constexpr unsigned most_seconds = 30;

/// Runs `steps` in a new process, which must then exit in good time and order. That process runs the test from its
/// start.
inline void expect_clean_exit(const std::function<void()>& steps) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    alarm(most_seconds);
    steps();
    // GoogleTest prints nothing in the child.
    const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i != result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
    std::exit(result.Failed() ? 1 : 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

}  // namespace ferry::test
