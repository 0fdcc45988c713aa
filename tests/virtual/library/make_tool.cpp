#include <new>

#include "tools.hpp"

extern "C" [[gnu::visibility("default")]] Tool* make_tool(void* place, bool saw) {
  if (saw) return new (place) Saw;
  return new (place) Hammer;
}
