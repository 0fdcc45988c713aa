#include "download/download.hpp"

#include <ferry/error.hpp>

#include "describe/fault.hpp"
#include "download/faults.hpp"
#include "download/trail.hpp"
#include "support/fault_guard.hpp"
#include "support/trace.hpp"

namespace ferry::detail::downloading {
namespace {

std::unique_ptr<snapshot_memory> attempt(source& from, const root_lister& list_roots, const target& where,
                                         readable shows, const left_memory& left, team& workers) {
  findings found;
  found.left = left;
  {
    const trace phase("follow device pointers");
    search(from, where, shows, workers, found, nullptr).run(list_roots);
  }
  return found.root != 0 ? assemble(found, from, workers) : nullptr;
}

/// Searches again for the way to a fault, so that a download that succeeds pays nothing for paths.
error with_path(const fault& first, source& from, const root_lister& list_roots, const target& where, readable shows,
                const left_memory& left) {
  trail kept;
  if (first.code == errc::bad_link) kept.stray_link = first.element;
  team alone(1);
  findings found;
  found.left = left;
  try {
    search(from, where, shows, alone, found, &kept).run(list_roots);
  } catch (const fault& again) {
    return again.at(kept.current.path_text());
  } catch (const wild_read& read) {
    return unreadable_pointer(read.place).at(kept.current.path_text());
  }
  return first.at("an element that a second search did not find");
}

}  // namespace

std::unique_ptr<snapshot_memory> download_from(const source_opener& open, const root_lister& list_roots,
                                               const target& where, team& workers, const left_memory& left) {
  for (readable shows = readable::pointer_free_arrays;; shows = readable::all_arrays) {
    try {
      return attempt(*open(), list_roots, where, shows, left, workers);
    } catch (const fault& found) {
      throw with_path(found, *open(), list_roots, where, shows, left);
    } catch (const wild_read& read) {
      if (shows == readable::all_arrays || !where.is_gpu())
        throw with_path(unreadable_pointer(read.place), *open(), list_roots, where, shows, left);
    }
  }
}

}  // namespace ferry::detail::downloading
