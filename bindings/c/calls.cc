// The functions that work on models, and their reports.
#include <algorithm>
#include <utility>

#include "boundary.h"
#include "executor.h"
#include "job/pages.h"
#include "job/running.h"
#include "onnxtrim/rules.h"
#include "onnxtrim/simplify.h"

namespace onnxtrim {
namespace {

Job job_of(const onnxtrim_options& options, int default_runs) {
  std::vector<Setting> settings = options.settings;
  const Option* runs = find_option("--check-n");
  const bool has_runs = std::ranges::count(settings, runs, &Setting::option) > 0;
  if (const int count = options.check_runs != 0 || has_runs ? options.check_runs : default_runs; count != 0)
    settings.push_back({runs, std::to_string(count)});
  Job job = make_job(settings, options.front);
  if (const auto progress = options.check_progress; progress.function != nullptr) {
    job.check.on_progress = [=](const CheckProgress& now) {
      progress.function(progress.user_data, now.step.c_str(), static_cast<int>(now.done), static_cast<int>(now.total));
    };
  }
  if (!job.runtime.custom_lib.empty()) warn_of_idle(job, *find_option("--custom-lib"), "the runtime is yours");
  if (job.profile.runtime_prefix) warn_of_idle(job, *find_option("--ort-profile"), "the runtime is yours");
  return job;
}

bool is_json(onnxtrim_format format) {
  if (format != ONNXTRIM_TEXT && format != ONNXTRIM_JSON)
    fail(ErrorKind::InvalidOption, "this call has no format {}", static_cast<int>(format));
  return format == ONNXTRIM_JSON;
}

// The caller's side of one call.
class Caller final : public Host {
 public:
  explicit Caller(const onnxtrim_options* options, int default_runs = 0)
      : options_(options != nullptr ? *options : onnxtrim_options()), job_(job_of(options_, default_runs)) {}

  Runtime* runtime(const RuntimeSettings& /*settings*/) override {
    const auto& [callbacks, user_data] = options_.executor;
    if (callbacks) executor_ = make_executor(*callbacks, user_data);
    return executor_.get();
  }

  bool should_cancel() override {
    const auto [function, user_data] = options_.should_cancel;
    return function != nullptr && function(user_data) != 0;
  }

  // Each of these is called at most once.
  const Options& options_for_looking() { return prepare(job_, *this); }

  std::string info(const ModelInput& input, onnxtrim_format format) {
    job_.presentation.draws = format == ONNXTRIM_HTML;
    const ModelInfo found = run_info(job_, input, *this);
    if (format == ONNXTRIM_HTML) return to_html(found, invocation_of(job_, input));
    return is_json(format) ? to_json(found) : format_info(found);
  }

  onnxtrim_report check(const ModelInput& original, const ModelInput& other) {
    onnxtrim_report report{.holds_only_check = true};
    report.result.report.check = run_check(job_, original, other, *this);
    return report;
  }

  void simplify(const ModelInput& input, const ResultTarget& target, onnxtrim_report* report) {
    if (!job_.presentation.tensor_patterns.empty()) warn_of_idle(job_, *find_option("--tensors"), "it is for info");
    job_.presentation.quiet |= report == nullptr;
    job_.presentation.draws = job_.presentation.diff && report != nullptr;
    job_.extensions = {.rules = options_.rules, .rewriter = rewriter()};
    if (const auto progress = options_.progress; progress.function != nullptr)
      job_.on_stage = [=](std::string_view stage) {
        progress.function(progress.user_data, std::string(stage).c_str());
      };
    JobResult result = run_simplify(job_, input, target, *this);
    if (report != nullptr) *report = {std::move(result), job_.presentation};
  }

 private:
  CustomRewriter rewriter() const {
    if (options_.rewriter.function == nullptr) return {};
    return [callback = options_.rewriter](const std::string& model) {
      onnxtrim_reply reply;
      callback.function(callback.user_data, model.data(), model.size(), &reply);
      reply.rethrow_failure();
      return std::move(reply.model);
    };
  }

  onnxtrim_options options_;
  Job job_;
  std::unique_ptr<Runtime> executor_;
};

// Hands out the bytes that `make` returns.
template <class Make>
onnxtrim_status deliver(onnxtrim_buffer** into, std::string_view name, onnxtrim_buffer** error, const Make& make) {
  return guarded(error, [&] {
    *required(into, name) = nullptr;
    *into = new onnxtrim_buffer{make()};
  });
}

}  // namespace
}  // namespace onnxtrim

using namespace onnxtrim;

const char* onnxtrim_version() {
  return version().data();  // NOLINT(bugprone-suspicious-stringview-data-usage): it views a literal.
}

onnxtrim_status onnxtrim_simplify(const onnxtrim_model* input, const onnxtrim_options* options,
                                  onnxtrim_buffer** result, onnxtrim_report** report, onnxtrim_buffer** error) {
  if (report != nullptr) *report = nullptr;
  std::unique_ptr<onnxtrim_report> made;
  const onnxtrim_status status = deliver(result, "result", error, [&] {
    if (report != nullptr) made = std::make_unique<onnxtrim_report>();
    std::string bytes;
    Caller(options).simplify(input_of(input, "input"), &bytes, made.get());
    return bytes;
  });
  if (status == ONNXTRIM_OK && report != nullptr) *report = made.release();
  return status;
}

onnxtrim_status onnxtrim_simplify_to_file(const onnxtrim_model* input, const char* output,
                                          const onnxtrim_options* options, onnxtrim_report** report,
                                          onnxtrim_buffer** error) {
  if (report != nullptr) *report = nullptr;
  return guarded(error, [&] {
    auto made = report != nullptr ? std::make_unique<onnxtrim_report>() : nullptr;
    Caller(options).simplify(input_of(input, "input"), std::filesystem::path(required(output, "output")), made.get());
    if (report != nullptr) *report = made.release();
  });
}

void onnxtrim_report_free(onnxtrim_report* report) { delete report; }

onnxtrim_verdict onnxtrim_report_verdict(const onnxtrim_report* report) {
  if (report == nullptr || !report->result.report.check) return ONNXTRIM_NOT_CHECKED;
  switch (report->result.report.check->verdict) {
    case Verdict::Passed: return ONNXTRIM_CHECK_PASSED;
    case Verdict::Failed: return ONNXTRIM_CHECK_FAILED;
    case Verdict::Undecided: break;
  }
  return ONNXTRIM_CHECK_UNDECIDED;
}

onnxtrim_status onnxtrim_report_format(const onnxtrim_report* report, onnxtrim_format format, onnxtrim_buffer** text,
                                       onnxtrim_buffer** error) {
  return deliver(text, "text", error, [&] {
    const auto& [facts, title, profile] = required(report, "report")->result;
    if (report->holds_only_check) return is_json(format) ? to_json(*facts.check) : format_check(*facts.check);
    if (format == ONNXTRIM_TABLE) return format_table(facts);
    if (format == ONNXTRIM_HTML) return to_html(facts, title);
    return is_json(format) ? to_json(facts) : format_report(facts, report->presentation, /*in_colour=*/false) + profile;
  });
}

onnxtrim_status onnxtrim_info(const onnxtrim_model* model, const onnxtrim_options* options, onnxtrim_format format,
                              onnxtrim_buffer** text, onnxtrim_buffer** error) {
  return deliver(text, "text", error, [&] { return Caller(options).info(input_of(model, "model"), format); });
}

onnxtrim_status onnxtrim_check(const onnxtrim_model* original, const onnxtrim_model* other,
                               const onnxtrim_options* options, onnxtrim_report** report, onnxtrim_buffer** error) {
  return guarded(error, [&] {
    constexpr int kUsualRuns = 3;
    *required(report, "report") = nullptr;
    *report = new onnxtrim_report(
        Caller(options, kUsualRuns).check(input_of(original, "original"), input_of(other, "other")));
  });
}

onnxtrim_status onnxtrim_diff(const onnxtrim_model* before, const onnxtrim_model* after,
                              const onnxtrim_options* options, onnxtrim_format format, onnxtrim_buffer** text,
                              onnxtrim_buffer** error) {
  return deliver(text, "text", error, [&] {
    Caller caller(options);
    const GraphDiff diff =
        diff_models(input_of(before, "before"), input_of(after, "after"), caller.options_for_looking());
    return is_json(format) ? to_json(diff) : format_diff(diff);
  });
}

onnxtrim_status onnxtrim_table(const onnxtrim_model* before, const onnxtrim_model* after,
                               const onnxtrim_options* options, onnxtrim_buffer** text, onnxtrim_buffer** error) {
  return deliver(text, "text", error, [&] {
    Caller caller(options);
    const Options& looking = caller.options_for_looking();
    return format_table({inspect_model(input_of(before, "before"), looking).summary,
                         inspect_model(input_of(after, "after"), looking).summary});
  });
}

onnxtrim_status onnxtrim_list_rules(onnxtrim_format format, onnxtrim_buffer** text, onnxtrim_buffer** error) {
  return deliver(text, "text", error,
                 [&] { return is_json(format) ? to_json(list_rules()) : format_rules(list_rules()); });
}
