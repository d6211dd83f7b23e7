// Comes before each of our files under MinGW before GCC 12.3, whose paths are made from Latin-1 but give back UTF-8.
// This overload takes the place of the function that they convert with, so that both ways use UTF-8 as in later
// versions.
#pragma once

#include <codecvt>
#include <locale>
#include <string>

namespace std {

inline bool __str_codecvt_in_all(const char* first, const char* last, wstring& wide,
                                 const codecvt<wchar_t, char, mbstate_t>& /*latin1*/) {
  return __str_codecvt_in_all<>(first, last, wide, codecvt_utf8_utf16<wchar_t>());
}

}  // namespace std
