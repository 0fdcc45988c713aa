#pragma once

#include <functional>
#include <memory>

#include "download/assemble.hpp"
#include "download/findings.hpp"
#include "download/search.hpp"
#include "download/source.hpp"
#include "memory/target.hpp"
#include "support/team.hpp"

namespace ferry::detail::downloading {

/// Gives a fresh view of the target's memory.
using source_opener = std::function<std::unique_ptr<source>()>;

/// Searches from the roots and assembles what they reach; null if there are none. Throws `ferry::error`.
std::unique_ptr<snapshot_memory> download_from(const source_opener& open, const root_lister& list_roots,
                                               const target& where, team& workers, const left_memory& left = {});

}  // namespace ferry::detail::downloading
