#include "support/cpu_quota.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdint>
#include <string_view>
#include <vector>

namespace ferry::detail {
namespace {

/// Empty if it cannot be read.
std::string contents_of(const std::string& path) {
  struct open_file {
    int number;
    ~open_file() {
      if (number >= 0) close(number);
    }
  };
  const open_file file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::string text;
  std::array<char, 4096> part{};
  for (ssize_t bytes = 0; file.number >= 0 && (bytes = read(file.number, part.data(), part.size())) > 0;)
    text.append(part.data(), static_cast<std::size_t>(bytes));
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t first = 0; first <= text.size(); first += parts.back().size() + 1)
    parts.push_back(text.substr(first, text.find(separator, first) - first));
  return parts;
}

bool names_cpu(std::string_view list) { return std::ranges::count(split(list, ','), "cpu") != 0; }

/// mountinfo writes a space in a path as \040.
std::string unescaped(std::string_view field) {
  std::string path(field);
  for (std::size_t at = 0; (at = path.find('\\', at)) != std::string::npos && at + 4 <= path.size(); ++at) {
    int code = 0;
    std::from_chars(&path[at + 1], &path[at + 4], code, 8);
    path.replace(at, 4, 1, static_cast<char>(code));
  }
  return path;
}

/// 0 for "max", and for anything else that is not a number.
std::int64_t number_in(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);  // NOLINT(bugprone-suspicious-stringview-data-usage)
  return number;
}

constexpr std::int64_t unlimited = INT_MAX;

std::int64_t quota_in(const std::string& folder, bool unified) {
  const std::string text = contents_of(folder + (unified ? "/cpu.max" : "/cpu.cfs_quota_us"));
  const std::int64_t quota = number_in(text);
  if (quota <= 0) return unlimited;
  const std::int64_t period =
      unified ? number_in(split(text, ' ').back()) : number_in(contents_of(folder + "/cpu.cfs_period_us"));
  return period > 0 ? ((quota - 1) / period) + 1 : unlimited;
}

/// The least quota of `group` and its ancestors, as far as a line of mountinfo shows them.
std::int64_t quota_under(std::string_view mount, std::string_view group, bool unified, const std::string& root) {
  // id parent device ROOT POINT options [tags] - TYPE source OPTIONS
  const std::vector<std::string_view> fields = split(mount, ' ');
  if (fields.size() < 10) return unlimited;
  const std::string_view type = fields[fields.size() - 3];
  if (unified ? type != "cgroup2" : type != "cgroup" || !names_cpu(fields.back())) return unlimited;

  // A container's own group is often the top of the mount.
  const std::string top = fields[3] == "/" ? "" : unescaped(fields[3]);
  if (!(std::string(group) + '/').starts_with(top + '/')) return unlimited;
  const std::string point = root + unescaped(fields[4]);
  std::int64_t least = quota_in(point, unified);
  for (std::string_view below = group.substr(top.size()); below.size() > 1; below = below.substr(0, below.rfind('/')))
    least = std::min(least, quota_in(point + std::string(below), unified));
  return least;
}

}  // namespace

std::optional<int> cpu_quota(const std::string& root) {
  const std::string groups = contents_of(root + "/proc/self/cgroup");
  const std::string mounts = contents_of(root + "/proc/self/mountinfo");
  std::int64_t least = unlimited;
  for (const std::string_view line : split(groups, '\n')) {
    // id:controllers:path, with no controllers in version 2
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3 || !(fields[1].empty() || names_cpu(fields[1]))) continue;
    const std::string_view group = line.substr(fields[0].size() + fields[1].size() + 2);
    for (const std::string_view mount : split(mounts, '\n'))
      least = std::min(least, quota_under(mount, group, fields[1].empty(), root));
  }
  return least != unlimited ? std::optional(static_cast<int>(least)) : std::nullopt;
}

}  // namespace ferry::detail
