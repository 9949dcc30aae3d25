"""The service as local processes on loopback, for development, tests and benchmarks."""
