#include "describe/fault.hpp"

#include <cxxabi.h>

#include <array>
#include <cstdlib>
#include <iomanip>
#include <memory>
#include <sstream>
#include <string_view>

#include <ferry/members.hpp>

namespace ferry::detail {
namespace {

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

/// Removes each template argument that starts with `opening`, such as ", std::allocator<".
void remove_argument(std::string& name, std::string_view opening) {
  for (std::size_t at = name.find(opening); at != std::string::npos; at = name.find(opening, at)) {
    std::size_t end = at + opening.size();
    for (int depth = 1; depth != 0 && end != name.size(); ++end) {
      depth += static_cast<int>(name[end] == '<') - static_cast<int>(name[end] == '>');
    }
    name.erase(at, end - at);
  }
}

fault explain_stranger(const mistake& found) {
  if (*found.type->id == typeid(waiting_parent)) {
    return {errc::bad_pointer, address_of(found.object), found.where, "an each calls its parent's ferry::members",
            "In an each, call the ferry::members that it is given, and list only the element's own members"};
  }
  const bool packed = found.type->alignment < alignof(void*);
  return {errc::bad_pointer, address_of(found.object), found.where,
          "an argument is not a member of the " + type_name(*found.type->id) + " being described",
          packed ? "For a member of a packed struct, GCC passes a copy. Pass "
                   "*reinterpret_cast<U* const*>(reinterpret_cast<const char*>(&x) + offsetof(T, p))"
                 : "Pass the member itself, not a copy of it, and take the object by const reference. What a pointer "
                   "leads to is listed by its own description, or by an each"};
}

bool is_function_pointer(const std::type_info& type) {
  const auto* const pointer = dynamic_cast<const abi::__pbase_type_info*>(&type);
  return pointer != nullptr && dynamic_cast<const abi::__function_type_info*>(pointer->__pointee) != nullptr;
}

fault explain_omission(const mistake& found) {
  const std::string owner = type_name(*found.type->id);
  const std::string member = type_name(*found.member->type->id) + " at byte " + std::to_string(found.member_offset);
  const std::string problem = "the description of " + owner + " leaves out the ";
  if (found.member->is == part::nature::reference) {
    return {errc::undescribed, address_of(found.object), found.where,
            problem + "reference at byte " + std::to_string(found.member_offset) + ", which leads to host memory",
            "Copy what it refers to with m.hidden(x, &x.reference, 1), or use m.skip(x.reference) if kernels do not "
            "need it"};
  }
  if (is_function_pointer(*found.member->type->id)) {
    return {errc::undescribed, address_of(found.object), found.where,
            problem + member + ", a function pointer that is not null",
            "A kernel cannot call a host function: list it with m.skip(f). If it holds a device function's address, "
            "list it with m.keep(f)"};
  }
  if (found.member->is == part::nature::container) {
    return {errc::undescribed, address_of(found.object), found.where, problem + member + ", a container",
            "List it with m.member(x), or with m.skip(x) if kernels do not need it"};
  }
  return {errc::undescribed, address_of(found.object), found.where, problem + member + ", a pointer that is not null",
          "List it with m.array(p, n), m.object(p) or m.link(p), or with m.skip(p) if kernels do not need it"};
}

}  // namespace

std::string fault::text(const std::string& path) const {
  std::string text = problem + "\n  at " + path;
  if (where.file != nullptr) text += std::string("\n  described at ") + where.file + ':' + std::to_string(where.line);
  return text + "\n  fix: " + fix + '.';
}

fault explain(const mistake& found) {
  const auto made = [&](errc code, std::string problem, std::string fix) {
    return fault{code, address_of(found.object), found.where, std::move(problem), std::move(fix)};
  };
  switch (found.is) {
    case mistake::cause::negative_count:
      return made(errc::bad_count, "the count " + std::to_string(found.count) + " is negative",
                  "Set the count before the call. An unused pointer needs a count of 0, or to be null");
    case mistake::cause::huge_count:
      return made(errc::bad_count, "a count does not fit in size_t", "Check the expression that gives it");
    case mistake::cause::backward_range:
      return made(errc::bad_count, "a range ends before it starts, or in the middle of an element",
                  "Pass m.range the first element and then one past the last, both in the same array");
    case mistake::cause::size_outside_room:
      return made(errc::bad_count,
                  "the size of a growable is negative, or more than its capacity of " + std::to_string(found.count),
                  "Change the size only with ferry::grow. A null pointer needs a size of 0");
    case mistake::cause::not_a_member:
      return explain_stranger(found);
    case mistake::cause::hides_nothing:
      return made(errc::bad_pointer, "no word of the member given to m.hidden points at its elements, or one past them",
                  "Pass the member that holds the pointer, and the array from where that pointer leads: for one "
                  "indexed from 1, m.array(p, n + 1)");
    case mistake::cause::left_out:
      break;
  }
  return explain_omission(found);
}

void throw_overflow(const listing& call) {
  throw fault{
      errc::bad_count, address_of(call.slot), call.where,
      "the size of " + std::to_string(call.count) + " elements of " + type_name(*call.as->type->id) + " overflows",
      "Check that the count is set, and that it is not a negative number converted to an unsigned type"};
}

std::string type_name(const std::type_info& type) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), &std::free);
  std::string name = demangled ? demangled.get() : type.name();
  for (const std::string_view noise : {"(anonymous namespace)::", "__cxx11::", "libstdcxx::", "ferry::detail::"})
    replace_all(name, noise, "");
  for (const std::string_view usual : {", std::allocator<", ", std::char_traits<", ", std::default_delete<",
                                       ", std::less<", ", std::hash<", ", std::equal_to<"}) {
    remove_argument(name, usual);
  }
  replace_all(name, " >", ">");
  replace_all(name, "basic_string<char>", "string");
  constexpr std::string_view table_entry = "object_pointer<";
  if (name.starts_with(table_entry)) name = name.substr(table_entry.size(), name.size() - table_entry.size() - 1) + '*';
  return name;
}

std::string byte_count(std::size_t bytes) {
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  constexpr double step = 1024;
  auto scaled = static_cast<double>(bytes) / step;
  if (scaled < 1) return std::to_string(bytes) + " bytes";
  std::size_t unit = 0;
  for (; scaled >= step; ++unit) scaled /= step;
  std::ostringstream text;
  text << std::fixed << std::setprecision(1) << scaled << ' ' << units.at(unit) << " (" << std::to_string(bytes)
       << " bytes)";
  return text.str();
}

std::string hexadecimal(address value) {
  std::ostringstream text;
  text << "0x" << std::hex << value;
  return text.str();
}

}  // namespace ferry::detail
