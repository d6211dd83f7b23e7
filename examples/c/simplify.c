// Simplifies a model, with NAME=SIZE arguments that pin its dims.
#include <onnxtrim.h>
#include <stdio.h>

int main(int count, char** arguments) {
  if (count < 3) {
    fputs("usage: simplify INPUT OUTPUT [NAME=SIZE...]\n", stderr);
    return 2;
  }
  const onnxtrim_model input = {.path = arguments[1]};
  onnxtrim_options* options = onnxtrim_options_new();
  onnxtrim_report* report = NULL;
  onnxtrim_buffer *table = NULL, *error = NULL;

  onnxtrim_status status = ONNXTRIM_OK;
  if (count > 3) status = onnxtrim_options_set(options, "--set-dim", (const char**)arguments + 3, count - 3, &error);
  if (status == ONNXTRIM_OK) status = onnxtrim_simplify_to_file(&input, arguments[2], options, &report, &error);
  if (status == ONNXTRIM_OK) status = onnxtrim_report_format(report, ONNXTRIM_TABLE, &table, &error);
  if (status == ONNXTRIM_OK) {
    fputs(onnxtrim_buffer_data(table), stdout);
  } else {
    fprintf(stderr, "%s\n", onnxtrim_buffer_data(error));
  }

  onnxtrim_buffer_free(error);
  onnxtrim_buffer_free(table);
  onnxtrim_report_free(report);
  onnxtrim_options_free(options);
  return status == ONNXTRIM_OK ? 0 : 1;
}
