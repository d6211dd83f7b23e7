#include "inspect/page_template.h"

#include <iterator>

namespace onnxtrim {
namespace {

// cmake/report_page.cmake makes this from the files in report/. It is too long for a string literal.
constexpr char kPageCharacters[] = {
// NOLINT(modernize-avoid-c-arrays): the compiler counts them.
#include "report_page.inc"
};
constexpr std::string_view kPage(std::data(kPageCharacters), std::size(kPageCharacters));
constexpr std::string_view kPlaceholder = R"("the data")";

}  // namespace

std::string page_around(std::string_view data) {
  const size_t place = kPage.find(kPlaceholder);
  std::string page(kPage.substr(0, place));
  // Inside a script element, only a `<` can start anything.
  for (const char next : data) {
    if (next == '<') {
      page += "\\u003c";
    } else {
      page += next;
    }
  }
  return page.append(kPage.substr(place + kPlaceholder.size()));
}

}  // namespace onnxtrim
