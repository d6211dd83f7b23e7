"""A libFuzzer target that simplifies damaged models. scripts/sanitize builds and runs it."""
