#include "support/libraries.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <new>

namespace ferry::detail {

std::vector<std::string> loaded_libraries() {
  const auto add = [](dl_phdr_info* library, std::size_t /*size*/, void* paths) noexcept {
    try {
      static_cast<std::vector<std::string>*>(paths)->emplace_back(library->dlpi_name);
      return 0;
    } catch (const std::bad_alloc&) {
      return 1;
    }
  };
  std::vector<std::string> paths;
  if (dl_iterate_phdr(add, &paths) != 0) throw std::bad_alloc();
  return paths;
}

void keep_ferry_loaded() noexcept {
  // Later threads must not wait for the first: that may be in a library's constructor, and so hold the loader's lock.
  static std::atomic<bool> asked = false;
  if (asked.load(std::memory_order_relaxed) || asked.exchange(true)) return;
  Dl_info symbol{};
  link_map* library = nullptr;
  if (dladdr1(&asked, &symbol, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) == 0) return;
  const bool is_program = *library->l_name == '\0';
  if (!is_program) dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

}  // namespace ferry::detail
