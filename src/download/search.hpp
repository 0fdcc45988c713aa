#pragma once

#include <cstdint>
#include <deque>
#include <functional>

#include "download/explorer.hpp"
#include "download/findings.hpp"
#include "download/source.hpp"
#include "download/trail.hpp"
#include "memory/target.hpp"
#include "support/team.hpp"
#include "walk/traversal.hpp"

namespace ferry::detail::downloading {

/// Makes one call to the visitor, which lists the roots.
using root_lister = std::function<void(visitor&)>;

/// The arrays that a description on a GPU's elements can read once it has listed them. Making one readable changes its
/// pointer, which spoils differences and comparisons with other pointers, so it is done for no more than is needed.
enum class readable : std::uint8_t { pointer_free_arrays, all_arrays };

/// Finds all that the roots reach.
class search final : public traversal {
 public:
  /// With a trail, `workers` must be one thread.
  search(source& from, const target& where, readable shows, team& workers, findings& found, trail* kept)
      : traversal(workers), from_(&from), where_(&where), shows_(shows), found_(&found), trail_(kept) {}

  /// Throws a `fault` or a `wild_read`.
  void run(const root_lister& list_roots) {
    traverse([&] { list_roots(explorers_.front()); });
    for (explorer& done : explorers_) done.finish();
  }

  [[nodiscard]] source& from() const { return *from_; }
  [[nodiscard]] const target& where() const { return *where_; }
  [[nodiscard]] readable shows() const { return shows_; }
  [[nodiscard]] findings& found() const { return *found_; }
  [[nodiscard]] trail* kept_trail() const { return trail_; }
  [[nodiscard]] const company& threads() const { return threads_; }

 protected:
  worker& add_worker() override { return explorers_.emplace_back(*this); }

  /// The one write comes before any other thread reads.
  void expect_company() override {
    if (threads_ == company::alone) threads_ = company::shared;
  }

 private:
  source* from_;
  const target* where_;
  readable shows_;
  findings* found_;
  trail* trail_;
  company threads_ = company::alone;
  std::deque<explorer> explorers_;
};

}  // namespace ferry::detail::downloading
