"""Pools on Ray. `driver` runs in the caller's process, and `node` in Ray's workers."""
