// Comes before each of our files in the WebAssembly build, for what Emscripten's libc++ has unlike the others.
#pragma once

#include <version>

// It wraps the iterators of std::array and std::string_view in a class. The core takes them for pointers, as they are
// on Linux and macOS and as clang-tidy insists. WebAssembly passes both kinds alike.
#undef _LIBCPP_ABI_USE_WRAP_ITER_IN_STD_ARRAY
#undef _LIBCPP_ABI_USE_WRAP_ITER_IN_STD_STRING_VIEW

// Before version 20, it reads no floats. strtod() will do, as the module has no other locale than "C".
#if _LIBCPP_VERSION < 200000
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <limits>
#include <string>

namespace std {

inline from_chars_result from_chars(const char* first, const char* last, double& value) {
  string text(first, last);
  // strtod() would also take leading space, a plus sign and hexadecimal.
  text = text.starts_with('+') ? "" : text.substr(0, text.find_first_of(" \t\n\v\f\rxX"));
  char* end = nullptr;
  errno = 0;
  const double number = strtod(text.c_str(), &end);
  if (end == text.c_str()) return {first, errc::invalid_argument};
  const char* const rest = first + (end - text.c_str());
  if (errno == ERANGE && (number == 0 || abs(number) > numeric_limits<double>::max()))
    return {rest, errc::result_out_of_range};
  value = number;
  return {rest, errc()};
}

}  // namespace std
#endif
