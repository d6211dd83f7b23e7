#include "cli/prepared_job.h"

#include <algorithm>
#include <array>
#include <utility>

#include "check/npy.h"
#include "cli/presentation.h"

namespace onnxtrim {

PreparedJob::PreparedJob(Job job, Host& host, Extensions extensions)
    : job_(std::move(job)),
      extensions_(std::move(extensions)),
      profiling_(job_.profile, std::array{job_.input, job_.output}),
      check_(with_data(job_.check)) {
  extensions_.operators = host.custom_operators(job_.extensions.imports_schemas);
  std::ranges::transform(job_.extensions.rule_files, std::back_inserter(extensions_.rules), read_rewrite_rules);
  job_.options.extensions = &extensions_;
  job_.options.profiler = profiling_.profiler();
  job_.check.runtime.traces = profiling_.runtime_traces();
  job_.options.executor = host.executor(job_.check.runtime);
  job_.options.should_cancel = [&host] { return host.should_cancel(); };
  require_valid_page(job_);
}

std::string PreparedJob::finish(const Report& report) {
  write_page(report, job_);
  return profiling_.finish();
}

CheckOptions with_data(const CheckRequest& check) {
  CheckOptions options = check.options;
  if (options.runs == 0) return options;
  for (const auto& [name, path] : check.data_files) options.input_data.push_back({name, {read_npy(path)}});
  return options;
}

}  // namespace onnxtrim
