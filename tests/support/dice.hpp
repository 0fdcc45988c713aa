#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <iterator>
#include <random>
#include <string>
#include <utility>

namespace ferry::test {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::size_t below(std::size_t limit) { return engine_() % limit; }
  int between(int least, int most) {
    return least + static_cast<int>(below(static_cast<std::size_t>(most - least) + 1));
  }
  bool percent(std::size_t chance) { return below(100) < chance; }
  std::size_t one_of(std::initializer_list<std::size_t> choices) { return std::data(choices)[below(choices.size())]; }

  template <class Range>
  auto& pick(Range& range) {
    return range[below(std::size(range))];
  }

 private:
  std::mt19937_64 engine_;
};

/// The first seed and the one after the last, as FERRY_FIRST_SEED and FERRY_SEEDS say.
inline std::pair<std::uint64_t, std::uint64_t> seeds_to_try(std::uint64_t usual_count) {
  const auto from_environment = [](const char* name, std::uint64_t otherwise) -> std::uint64_t {
    const char* const value = std::getenv(name);
    return value == nullptr ? otherwise : std::stoull(value);
  };
  const std::uint64_t first = from_environment("FERRY_FIRST_SEED", 0);
  return {first, first + from_environment("FERRY_SEEDS", usual_count)};
}

}  // namespace ferry::test
