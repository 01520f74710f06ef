"""Each module has a `tour(call, hutch)`, which test_api.py runs with `host` as the template.

`call` holds every exchange to docs/openapi.yaml. A tour leaves no sandbox behind.
"""
