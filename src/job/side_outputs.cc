#include "job/side_outputs.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/input_file.h"
#include "base/output_file.h"
#include "onnx/named_files.h"
#include "onnx/reader.h"
#include "target/choice.h"

namespace onnxtrim {
namespace {

namespace fs = std::filesystem;

// A file of the run, and what it is to the user.
using Files = std::vector<std::pair<fs::path, std::string_view>>;

bool may_be_one_file(const fs::path& a, const fs::path& b) {
  return !a.empty() && !b.empty() && (is_same_file(a, b) || resolve_links(a) == resolve_links(b));
}

// The writer chooses among OUTPUT.data and names such as OUTPUT.1.data.
bool may_become_data_of(const fs::path& path, const fs::path& output) {
  const std::string name = resolve_links(path).filename().string();
  return path.extension() == ".data" && name.starts_with(output.filename().string() + '.') &&
         resolve_links(path).parent_path() == resolve_links(fs::absolute(output).parent_path());
}

Files files_in_options(const Job& job) {
  Files files = {{job.runtime.custom_lib, "the library of operators"}, {target_file_of(job.options), "the target"}};
  for (const fs::path& rules : job.rule_files) files.emplace_back(rules, "a file of rules");
  for (const DataFile& data : job.check_files) files.emplace_back(data.path, "data for the check");
  for (const auto& [name, value] : job.options.input_values) {
    if (const auto* text = std::get_if<std::string>(&value); text != nullptr && text->ends_with(".npy"))
      files.emplace_back(*text, "the value for an input");
  }
  return files;
}

// An earlier model at the output keeps its weights too, since the run may end without replacing it.
Files data_files(const ModelInput& input, const fs::path& output) {
  Files files;
  const LoadedModel loaded = read_model(input);
  for (const fs::path& path : loaded.files.data) files.emplace_back(path, "the input's weights");
  if (output.empty()) return files;
  for (const fs::path& path : files_read_by(output)) files.emplace_back(path, "the output's weights");
  return files;
}

void require_other_than(const fs::path& path, const Files& files) {
  for (const auto& [file, role] : files) {
    if (may_be_one_file(path, file))
      fail(ErrorKind::InvalidOption, "cannot write '{}': it names {}", path.string(), role);
  }
}

}  // namespace

void require_safe_side_outputs(const Job& job, const ModelInput& input, const fs::path& output) {
  Files taken = files_in_options(job);
  require_other_than(output, taken);
  taken.emplace_back(output, "a model");
  if (const auto* model = std::get_if<fs::path>(&input)) taken.emplace_back(*model, "a model");
  for (const fs::path& path : {job.presentation.page, job.profile.trace.value_or("")}) {
    if (path.empty()) continue;
    // In `--profile in.onnx out.onnx 3`, the flag takes the model for its path.
    if (path.extension() == ".onnx")
      fail(ErrorKind::InvalidOption, "cannot write '{}': it names a model", path.string());
    require_other_than(path, taken);
    require_replaceable(path);
    if (!output.empty() && may_become_data_of(path, output))
      fail(ErrorKind::InvalidOption, "cannot write '{}': it names the output's weights", path.string());
    std::error_code ignored;
    if (fs::exists(path, ignored)) require_other_than(path, data_files(input, output));
    require_no_weights_in(path);
    taken.emplace_back(path, "another report of this run");
  }
}

void write_text_file(const fs::path& path, std::string_view text) {
  OutputFile file(path, std::ssize(text), /*durable=*/false, {});
  file.write(0, std::as_bytes(std::span(text)));
  file.finish();
  file.publish();
}

}  // namespace onnxtrim
