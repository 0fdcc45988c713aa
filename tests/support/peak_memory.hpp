#pragma once

#include <cstddef>
#include <fstream>
#include <string>

namespace ferry::test {

/// A line of /proc/self/status, such as "VmRSS:".
inline std::size_t process_bytes(const std::string& name) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != name) {
  }
  std::size_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

/// How far the process's resident memory has risen, at its highest, since this was made.
class PeakMemory {
 public:
  PeakMemory() {
    std::ofstream("/proc/self/clear_refs") << "5";  // Forgets the earlier peak.
    before_ = process_bytes("VmHWM:");
  }

  [[nodiscard]] std::size_t growth() const {
    const std::size_t now = process_bytes("VmHWM:");
    return now > before_ ? now - before_ : 0;
  }

 private:
  std::size_t before_ = 0;
};

}  // namespace ferry::test
