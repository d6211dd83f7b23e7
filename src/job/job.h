#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "job/host.h"
#include "job/presentation.h"
#include "job/profiling.h"
#include "onnxtrim/check.h"
#include "onnxtrim/extensions.h"
#include "onnxtrim/options.h"

namespace onnxtrim {

class DataFileMemo;

// Whose words for the options a caller uses. C and Rust use the command's.
enum class Front : uint8_t { Command, Python, JavaScript };

// A NumPy file with the data for an input.
struct DataFile {
  std::string input;
  std::filesystem::path path;
};

struct OptionWarning {
  std::string text;
  bool is_about_old_name = false;
};

// All that a caller asks for, in any front, apart from the models. make_job() fills it in from the table of options.
struct Job {
  Front front = Front::Command;
  Options options;
  std::optional<std::string> gemm_backend;
  CheckOptions check;
  std::vector<DataFile> check_files;
  bool sizes_only_the_check = false;  // What the obsolete --input-shape does.
  size_t old_input_shapes = 0;        // How many shapes that flag has given.
  Extensions extensions;
  std::vector<std::filesystem::path> rule_files;  // Their rules follow those in `extensions`.
  bool imports_schemas = true;
  RuntimeSettings runtime;
  bool optimizes_in_runtime = false;
  Presentation presentation;
  ProfileRequest profile;
  std::function<void(std::string_view)> on_stage;
  std::vector<OptionWarning> warnings;
  std::vector<std::string> given_options;  // In the front's words, for the page.
  std::shared_ptr<DataFileMemo> memo;      // The jobs of a batch share one.

  // Whether the check's inputs are needed.
  bool runs_the_model() const {
    return check.runs != 0 || (options.precision.dtype == FloatType::Float16 && options.precision.measures_ranges);
  }
};

}  // namespace onnxtrim
