#include "cli/command_line.h"

#include <algorithm>
#include <array>
#include <iostream>
#include <new>
#include <utility>

#include "base/printable.h"
#include "cli/arguments.h"
#include "cli/presentation.h"
#include "cli/progress.h"
#include "onnxtrim/extensions.h"
#include "onnxtrim/simplify.h"

namespace onnxtrim {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;
constexpr int kCancelled = 130;

int complain(std::string_view message, int status) {
  std::cerr << "onnxtrim: " << printable(message) << '\n';
  return status;
}

void say(std::string_view text) { std::cout << text << std::flush; }

CheckOptions with_data(const CheckRequest& check, Host& host) {
  CheckOptions options = check.options;
  if (options.runs == 0) return options;
  for (const auto& [name, path] : check.data_files) options.input_data.push_back({name, {host.load_array(path)}});
  return options;
}

Extensions load(const ExtensionRequest& request, Host& host) {
  Extensions extensions{.operators = host.custom_operators(request.imports_schemas)};
  std::ranges::transform(request.rule_files, std::back_inserter(extensions.rules), read_rewrite_rules);
  return extensions;
}

int conclude(const CheckReport& report) {
  say(format_check(report));
  return report.verdict == Verdict::Passed ? 0 : kFailure;
}

// One for each kind of Request.

int run(const Answer& answer, Host& /*host*/) {
  say(answer.text);
  return 0;
}

int run(Job job, Host& host) {
  const Extensions extensions = load(job.extensions, host);
  job.options.extensions = &extensions;
  Profiling profiling(job.profile, std::array{job.input, job.output});
  job.options.profiler = profiling.profiler();
  job.check.runtime.traces = profiling.runtime_traces();
  job.options.executor = host.executor(job.check.runtime);
  job.options.should_cancel = [&] { return host.should_cancel(); };
  const CheckOptions check = with_data(job.check, host);
  const Presentation& shown = job.presentation;
  require_valid_page(job);
  if (!shown.quiet && !shown.json) say("Simplifying...\n");
  const Report report = [&] {
    Progress progress(!shown.quiet);
    ReportOptions wanted = report_options_for(shown);
    wanted.on_stage = [&](std::string_view stage) { progress.set_stage(stage); };
    return simplify_to_file(job.input, job.output, job.options, check, wanted);
  }();
  say(shown.json ? to_json(report) : format_report(report, shown));
  write_page(report, job);
  (shown.json ? std::cerr : std::cout) << profiling.finish() << std::flush;
  return report.check && report.check->verdict != Verdict::Passed ? kFailure : 0;
}

int run(InfoJob job, Host& host) {
  job.options.should_cancel = [&] { return host.should_cancel(); };
  const ModelInfo info = inspect_model(job.model, job.options);
  say(job.json ? to_json(info) : format_info(info));
  return 0;
}

int run(const DiffJob& job, Host& host) {
  const GraphDiff diff = diff_models(job.original, job.other, {.should_cancel = [&] { return host.should_cancel(); }});
  say(job.json ? to_json(diff) : format_diff(diff, job.lists_all ? SIZE_MAX : kUsualDiffLimit));
  return 0;
}

int run(const CheckJob& job, Host& host) {
  return conclude(check_models(job.original, job.other, with_data(job.check, host), host.executor(job.check.runtime),
                               [&] { return host.should_cancel(); }));
}

}  // namespace

int run_command_line(const std::vector<std::string>& arguments, Host& host) {
  Request request;
  try {
    request = parse_arguments(arguments);
  } catch (const Error& error) {
    return complain(std::string(error.what()) + " (see --help)", kBadUsage);
  }
  try {
    return std::visit([&](const auto& job) { return run(job, host); }, request);
  } catch (const Error& error) {
    return complain(error.what(), error.kind() == ErrorKind::Cancelled ? kCancelled : kFailure);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", kFailure);
  } catch (const std::exception& error) {
    return complain(std::string("internal error: ") + error.what(), kFailure);
  }
}

}  // namespace onnxtrim
