#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "job/option.h"
#include "onnxtrim/report.h"

// What the pages of --report say about a job.
namespace onnxtrim {

// The settings as words of a command line. An array in memory is written as "...".
std::vector<std::string> words_of(std::span<const Setting> settings);

// The file's name, or "model" for one in memory.
std::string title_of(const ModelInput& input);
Invocation invocation_of(const Job& job, const ModelInput& input, const ModelInput& output = {});

// The job has been prepared, and asks for a page.
void write_comparison_page(const Job& job, const ModelInput& a, const ModelInput& b, std::optional<CheckReport> check);

}  // namespace onnxtrim
