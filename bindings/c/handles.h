#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "job/option.h"
#include "job/running.h"
#include "onnxtrim.h"
#include "onnxtrim/extensions.h"
#include "onnxtrim/report.h"
#include "onnxtrim_executor.h"

namespace onnxtrim {

template <class Function>
struct Callback {
  Function function{};
  void* user_data = nullptr;
};

}  // namespace onnxtrim

// What the opaque types of the C interface hold.
// NOLINTBEGIN(readability-identifier-naming): the C header names them.

struct onnxtrim_buffer {
  std::string bytes;
};

struct onnxtrim_options {
  std::vector<onnxtrim::Setting> settings;
  onnxtrim::Front front = onnxtrim::Front::Command;
  int check_runs = 0;
  std::vector<std::shared_ptr<const onnxtrim::RewriteRules>> rules;
  onnxtrim::Callback<onnxtrim_progress> progress;
  onnxtrim::Callback<onnxtrim_check_progress> check_progress;
  onnxtrim::Callback<onnxtrim_should_cancel> should_cancel;
  onnxtrim::Callback<onnxtrim_rewriter> rewriter;
  onnxtrim::Callback<std::optional<onnxtrim_executor>> executor;
};

struct onnxtrim_report {
  onnxtrim::JobResult result;
  onnxtrim::Presentation presentation;
  bool holds_only_check = false;
};

struct onnxtrim_reply {
  std::optional<std::string> model;
  std::vector<std::vector<onnxtrim::HostTensor>> outputs;
  // The first. It waits here until the callback has returned, since it may not pass through the caller's frames.
  std::exception_ptr failure;

  template <class Call>
  void record(const Call& call) noexcept {
    try {
      call();
    } catch (...) {
      if (!failure) failure = std::current_exception();
    }
  }
  void rethrow_failure() const {
    if (failure) std::rethrow_exception(failure);
  }
};

// NOLINTEND(readability-identifier-naming)
