#include "job/host.h"

#include <algorithm>
#include <charconv>
#include <thread>

#include "base/cancellation.h"
#include "base/fail.h"
#include "base/input_file.h"
#include "base/memory_source.h"

namespace onnxtrim {
namespace {

namespace fs = std::filesystem;

// Newer IR versions add element types and fields, so a model that really uses them is still refused.
template <class Load>
auto at_supported_ir_version(const Runtime::Source& model, int64_t& newest, const Load& load) {
  constexpr std::string_view kLead = "max supported IR version: ";
  constexpr char kIrVersionTag = 0x08;
  std::string field = {kIrVersionTag, 0};  // In protobuf, a field's last occurrence counts.
  try {
    return load(model, fs::path());
  } catch (const std::exception& error) {
    const std::string_view complaint = error.what();
    const size_t at = complaint.find(kLead);
    if (at == std::string_view::npos) throw;
    std::from_chars(complaint.data() + at + kLead.size(), complaint.data() + complaint.size(), field[1]);
    newest = static_cast<uint8_t>(field[1]);
  }
  const auto* path = std::get_if<fs::path>(&model);
  if (path == nullptr) return load(std::get<std::string>(model) + field, fs::path());
  const auto file = std::make_shared<const InputFile>(*path);
  return load(read_all({file, 0, file->size()}) + field, fs::absolute(*path).parent_path());
}

}  // namespace

// How a sum is split among threads would show in the folded bytes.
std::unique_ptr<Session> Runtime::open(const Source& model) {
  return at_supported_ir_version(model, newest_ir_version_,
                                 [&](const Source& source, const fs::path& data) { return load(source, data, 1); });
}

std::unique_ptr<Session> Runtime::open_on_all_cores(const fs::path& model) {
  // The check's inputs are too small to keep more threads busy.
  constexpr unsigned kMostThreads = 16;
  const auto threads = static_cast<int>(std::clamp(std::thread::hardware_concurrency(), 1U, kMostThreads));
  return at_supported_ir_version(model, newest_ir_version_, [&](const Source& source, const fs::path& data) {
    return load(source, data, threads);
  });
}

void Runtime::optimize(const Source& input, const fs::path& output) {
  try {
    at_supported_ir_version(input, newest_ir_version_,
                            [&](const Source& source, const fs::path& data) { write_optimized(source, data, output); });
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    fail(ErrorKind::InvalidModel, "ONNX Runtime cannot optimize the model: {}", error.what());
  }
}

void stop_if_cancelled_by_now(Host& host) {
  host.answer_promptly();
  stop_if_cancelled([&] { return host.should_cancel(); });
}

}  // namespace onnxtrim
