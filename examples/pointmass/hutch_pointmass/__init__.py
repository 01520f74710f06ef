"""A control for Hutch: push a ball around a wall to its goal."""
