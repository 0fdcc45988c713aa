// What the process is given from outside: its CPUs, its quota and its environment; and being a plugin.

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>
#include <string>

#include "support/cpu_quota.hpp"
#include "support/cpus.hpp"
#include "support/library.hpp"
#include "support/new_process.hpp"
#include "support/table.hpp"
#include "support/targets.hpp"
#include "support/team.hpp"

namespace ferry::test {
namespace {

/// Sets an environment variable for as long as it lives, unless a parent process has.
class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name), was_set_(std::getenv(name) != nullptr) {
    setenv(name, value.c_str(), 0);
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() {
    if (!was_set_) unsetenv(name_);
  }

  [[nodiscard]] std::string value() const { return std::getenv(name_); }

 private:
  const char* name_;
  bool was_set_;
};

cpu_set_t own_cpus() {
  cpu_set_t cpus{};
  sched_getaffinity(0, sizeof(cpus), &cpus);
  return cpus;
}

TEST(CpusDeathTest, OpenMpsBindingOfTheMainThreadLeavesFerryAllCpus) {
  const Variable unbound("THREADS_WHEN_UNBOUND", std::to_string(detail::team(0).size()));
  const Variable binding("OMP_PROC_BIND", "true");
  expect_clean_exit([&] { EXPECT_EQ(std::to_string(detail::team(0).size()), unbound.value()); });
}

TEST(CpusDeathTest, TheBindingOfTheProcessIsHonoured) {
  if (std::getenv("FERRY_THREADS") != nullptr) GTEST_SKIP() << "FERRY_THREADS is set";
  const cpu_set_t before = own_cpus();
  cpu_set_t one{};
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
  const Variable binding("OMP_PROC_BIND", "true");
  expect_clean_exit([] { EXPECT_EQ(detail::team(0).size(), 1); });
  sched_setaffinity(0, sizeof(before), &before);
}

TEST(CpusDeathTest, FerryThreadsIsTheDefaultAndMustBeANumber) {
  expect_clean_exit([] {
    for (const char* const bad : {"many", "-1", "4 ", "2.5"}) {
      setenv("FERRY_THREADS", bad, 1);
      EXPECT_TRUE(
          throws(errc::bad_count, [] { return round_trip({.memory = host_memory()}, 3); }, {"FERRY_THREADS", bad}));
    }
    setenv("FERRY_THREADS", "5", 1);
    EXPECT_EQ(detail::team(0).size(), 5);
    EXPECT_EQ(detail::team(3).size(), 3);

    unsetenv("FERRY_THREADS");
    const int usual = detail::process_cpus().default_threads();
    for (const char* const no_choice : {"", "0"}) {
      setenv("FERRY_THREADS", no_choice, 1);
      EXPECT_EQ(detail::process_cpus().default_threads(), usual);
    }
  });
}

/// A file system with control groups in it.
class Quota : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text << '\n';
  }

  [[nodiscard]] std::optional<int> quota() const { return detail::cpu_quota(root_); }

 private:
  std::string root_ = testing::TempDir() + "ferry_quota_" + std::to_string(getpid());
};

TEST_F(Quota, InVersion2ItIsTheLeastOnTheWayUpRoundedUp) {
  EXPECT_EQ(quota(), std::nullopt);
  write("/proc/self/cgroup", "0::/pods/a:b");
  write("/proc/self/mountinfo",
        "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "30 20 0:26 / /control\\040groups rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate");
  write("/control groups/pods/a:b/cpu.max", "max 100000");
  EXPECT_EQ(quota(), std::nullopt);
  write("/control groups/pods/a:b/cpu.max", "800000 100000");
  EXPECT_EQ(quota(), 8);
  write("/control groups/pods/cpu.max", "125000 50000");
  EXPECT_EQ(quota(), 3);
  write("/control groups/cpu.max", "1000 100000");
  EXPECT_EQ(quota(), 1);
}

TEST_F(Quota, InVersion1TheMountMayStartAtTheContainersGroup) {
  write("/proc/self/cgroup", "5:cpuset:/other\n3:cpu,cpuacct:/docker/abc\n0::/");
  write("/proc/self/mountinfo",
        "31 20 0:27 / /groups/cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 20 0:28 /docker/ab /groups/unrelated rw - cgroup cgroup rw,cpu,cpuacct\n"
        "33 20 0:28 /docker/abc /groups/cpu rw - cgroup cgroup rw,cpu,cpuacct");
  for (const std::string folder : {"/groups/cpuset", "/groups/unrelated", "/groups/cpu"}) {
    write(folder + "/cpu.cfs_quota_us", "100000");
    write(folder + "/cpu.cfs_period_us", "100000");
  }
  write("/groups/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(quota(), std::nullopt);
  write("/groups/cpu/cpu.cfs_quota_us", "400000");
  EXPECT_EQ(quota(), 4);
  write("/groups/cpu/cpu.cfs_period_us", "0");
  EXPECT_EQ(quota(), std::nullopt);
}

TEST(PluginDeathTest, ClosingOneNeitherCrashesNorLeavesMoreThreadsEachTime) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "LeakSanitizer itself crashes at exit, once this plugin has been loaded";
#endif
  expect_clean_exit([] {
    const auto use_once = [] { EXPECT_TRUE(Library("plugin").function<bool()>("use_ferry")()); };
    const auto threads = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); };
    use_once();
    const auto at_first = threads();
    for (int round = 0; round != 20; ++round) use_once();
    EXPECT_EQ(threads(), at_first);
  });
}

}  // namespace
}  // namespace ferry::test
