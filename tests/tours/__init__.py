"""Each module has a `tour(call, hutch)`, which test_api.py runs on a daemon whose template is `host`.

`call` holds every exchange to docs/openapi.yaml. A tour leaves no sandbox behind.
"""
