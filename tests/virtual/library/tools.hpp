#pragma once

// Classes with no key function, so that each library that makes them has vtables of its own.

#include <ferry/detail/config.hpp>

struct Named {
  [[nodiscard]] FERRY_HOST_DEVICE virtual char initial() const { return 'n'; }

 protected:
  ~Named() = default;
};

struct Tool {
  [[nodiscard]] FERRY_HOST_DEVICE virtual int weight() const = 0;

 protected:
  ~Tool() = default;
};

struct Hammer final : Tool {
  [[nodiscard]] FERRY_HOST_DEVICE int weight() const override { return head; }
  int head = 5;
};

struct Saw final : Named, Tool {
  [[nodiscard]] FERRY_HOST_DEVICE int weight() const override { return 2 * teeth; }
  int teeth = 10;
};

/// Constructs a Hammer, or a Saw, in 32 bytes at `place`.
using MakeTool = Tool*(void* place, bool saw);
