"""What every provider must do, as tests: `python -m hutch.conformance PROVIDER`."""
