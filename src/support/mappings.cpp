#include "support/mappings.hpp"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cinttypes>
#include <climits>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/fork_lock.hpp"
#include "support/process_wide.hpp"
#include "support/tuning.hpp"

namespace ferry::detail {
namespace {

/// `struct procmap_query` of <linux/fs.h>, which older systems' headers lack.
struct kernel_query {
  std::uint64_t size = sizeof(kernel_query);
  std::uint64_t options = 0;
  std::uint64_t place = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t flags = 0;
  std::uint64_t page_bytes = 0;
  std::uint64_t file_offset = 0;
  std::uint64_t inode = 0;
  std::uint64_t device = 0;
  std::uint32_t name_bytes = 0;
  std::uint32_t build_id_bytes = 0;
  std::uint64_t name = 0;
  std::uint64_t build_id = 0;

  static constexpr std::uint64_t readable = 1;
  static constexpr std::uint64_t writable = 2;
};
constexpr unsigned long query_request = _IOWR('f', 17, kernel_query);

/// A mapping as the kernel gives it.
struct entry {
  interval addresses;
  bool readable;
  bool writable;
  std::size_t file_offset;
  std::string name;
};

/// Some of the kernel's clock pages, and pages past the end of a file, are listed as readable and raise SIGBUS.
mapping usable_part(const entry& listed, address place) {
  // The processors that ferry runs on can read whatever they can write.
  if ((!listed.readable && !listed.writable) || listed.name.starts_with("[vvar"))
    return {listed.addresses, permission::mapped};
  const permission allows = listed.writable ? permission::write : permission::read;
  struct stat file = {};
  if (!listed.name.starts_with('/') || stat(listed.name.c_str(), &file) != 0 || !S_ISREG(file.st_mode))
    return {listed.addresses, allows};
  const std::size_t backed = align_up(static_cast<std::size_t>(file.st_size), static_cast<std::size_t>(getpagesize()));
  const auto [begin, end] = listed.addresses;
  const address cut = begin + std::min(end - begin, backed - std::min(backed, listed.file_offset));
  return place < cut ? mapping{{begin, cut}, allows} : mapping{{cut, end}, permission::mapped};
}

/// The files stay open: opening one costs several times as much as asking it.
class process_files {
 public:
  /// Nothing, if this kernel takes no such question.
  [[nodiscard]] std::optional<mapping> query(address place) const {
    kernel_query asked{.place = place};
    if (ioctl(maps_, query_request, &asked) != 0) {
      if (errno != ENOENT) return std::nullopt;
      return mapping{{place, place}, permission::unmapped};
    }
    entry found{{asked.begin, asked.end},
                (asked.flags & kernel_query::readable) != 0,
                (asked.flags & kernel_query::writable) != 0,
                asked.file_offset,
                {}};
    if (found.readable && (asked.inode != 0 || !found.writable)) found.name = name_at(place);
    return usable_part(found, place);
  }

  /// Reads the list again if `always`, or if the mapped or the writable pages have changed in number. Says if it did.
  bool update_list(bool always) {
    const std::scoped_lock lock(mutex_);
    const page_counts now = count_pages();
    if (!always && now == counts_ && !list_.empty()) return false;
    list_ = read_list();
    counts_ = now;
    return true;
  }

  mapping find_in_list(address place) {
    const std::scoped_lock lock(mutex_);
    const auto next = std::ranges::upper_bound(list_, place, {}, [](const entry& one) { return one.addresses.end; });
    if (next == list_.end() || !next->addresses.contains(place)) return {{place, place}, permission::unmapped};
    return usable_part(*next, place);
  }

  std::vector<interval> list_readable() {
    update_list(true);
    const std::scoped_lock lock(mutex_);
    std::vector<interval> readable;
    for (const entry& one : list_) {
      if (one.readable) readable.push_back(one.addresses);
    }
    return readable;
  }

 private:
  using page_counts = std::array<std::uint64_t, 2>;

  [[nodiscard]] std::string name_at(address place) const {
    std::array<char, PATH_MAX> name;
    kernel_query asked{.place = place, .name_bytes = PATH_MAX, .name = address_of(name.data())};
    return ioctl(maps_, query_request, &asked) == 0 && asked.name_bytes != 0 ? name.data() : "";
  }

  [[nodiscard]] page_counts count_pages() const {
    std::array<char, 160> text = {};
    page_counts counts = {};
    if (pread(statm_, text.data(), text.size() - 1, 0) > 0)
      std::sscanf(text.data(), "%" SCNu64 " %*s %*s %*s %*s %" SCNu64, counts.data(), &counts[1]);  // NOLINT
    return counts;
  }

  static std::vector<entry> read_list() {
    std::ifstream maps("/proc/self/maps");
    // Where /proc is not mounted, pointers have to be taken on trust.
    if (!maps) return {{{1, address_mask}, true, true, 0, {}}};
    maps.exceptions(std::ios::badbit);  // Or else running out of memory would pass for the end of the file.
    std::vector<entry> list;
    for (std::string line; std::getline(maps, line);) {
      entry& made = list.emplace_back();
      std::array<char, 5> flags = {};
      int name_at = 0;
      // Unlike a stream, this takes no digit grouping from the locale.
      std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR " %4s %zx %*s %*s %n",  // NOLINT
                  &made.addresses.begin, &made.addresses.end, flags.data(), &made.file_offset, &name_at);
      made.readable = flags[0] == 'r';
      made.writable = flags[1] == 'w';
      made.name = line.substr(static_cast<std::size_t>(name_at));
    }
    return list;
  }

  int maps_ = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  int statm_ = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  std::mutex mutex_;
  std::vector<entry> list_;
  page_counts counts_ = {};
};

bool has_holes(interval pages) { return msync(bytes_at(pages.begin), pages.size(), MS_ASYNC) != 0 && errno == ENOMEM; }

}  // namespace

std::vector<interval> readable_mappings() { return process_wide<process_files>().list_readable(); }

std::vector<interval> writable_segments() {
  std::vector<interval> found;
  const auto lock = hold_off_fork();  // A child would inherit the loader's lock.
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, std::size_t /*size*/, void* all) {
        for (const auto& header : std::span(loaded->dlpi_phdr, loaded->dlpi_phnum)) {
          const address begin = loaded->dlpi_addr + header.p_vaddr;
          if (header.p_type == PT_LOAD && (header.p_flags & PF_W) != 0)
            static_cast<std::vector<interval>*>(all)->push_back({begin, begin + header.p_memsz});
        }
        return 0;
      },
      &found);
  return found;
}

bool may_be_on_heap(address place) {
  constexpr address reach = address{1} << 40;
  const address among_mappings = address_of(&errno);
  const address heap_end = address_of(sbrk(0));
  return place - among_mappings + reach < 2 * reach || (place < heap_end && place >= getauxval(AT_PHDR));
}

mapping mapping_finder::at(address place) {
  if (list_ == list_state::unused && tuned.queries_mappings) {
    if (const std::optional<mapping> found = process_wide<process_files>().query(place)) return *found;
  }
  return in_list(place);
}

mapping mapping_finder::in_list(address place) {
  auto& files = process_wide<process_files>();
  if (list_ == list_state::unused) list_ = files.update_list(false) ? list_state::fresh : list_state::plausible;
  const mapping found = files.find_in_list(place);
  const bool doubtful = list_ == list_state::plausible && (found.addresses.size() == 0 || has_holes(found.addresses));
  return doubtful && refresh() ? files.find_in_list(place) : found;
}

bool mapping_finder::refresh() {
  if (list_ != list_state::plausible) return false;
  process_wide<process_files>().update_list(true);
  list_ = list_state::fresh;
  return true;
}

}  // namespace ferry::detail
