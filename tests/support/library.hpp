#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>
#include <string>

namespace ferry::test {

/// A shared library that was built beside the test program, loaded for as long as this lives.
class Library {
 public:
  explicit Library(const std::string& name) : handle_(dlopen(path_of(name).c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) throw std::runtime_error(dlerror());
  }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() { dlclose(handle_); }

  template <class Function>
  [[nodiscard]] Function* function(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(handle_, name));
  }

 private:
  static std::filesystem::path path_of(const std::string& name) {
    return std::filesystem::read_symlink("/proc/self/exe").replace_filename("lib" + name + ".so");
  }

  void* handle_;
};

}  // namespace ferry::test
