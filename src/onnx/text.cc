#include "onnx/text.h"

#include <algorithm>

#include "base/fail.h"

namespace onnxtrim {

void run_text_parser(std::string_view text, ErrorKind kind,
                     const std::function<proto::Common::Status(proto::OnnxParser&)>& parse) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr size_t kLongestComplaint = 300;
  std::string complaint;
  // The parser throws some complaints and returns others.
  try {
    proto::OnnxParser parser(text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
    const auto status = parse(parser);
    if (status.IsOK()) return;
    complaint = status.ErrorMessage();
  } catch (const std::exception& error) {
    complaint = error.what();
  }
  std::ranges::replace(complaint, '\n', ' ');
  fail(kind, "not valid ONNX text: {}", complaint.substr(0, kLongestComplaint));
}

}  // namespace onnxtrim
