"""Takes models through other converters and runtimes. scripts/test-consumers runs it."""
