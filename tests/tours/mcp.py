def tour(call, hutch):
    message = {"jsonrpc": "2.0", "method": "tools/list"}
    assert call("POST /mcp", message | {"id": 1}, session="chat")["result"]["tools"]
    assert call("POST /mcp", message) == b""
    for name in ("GET /mcp", "DELETE /mcp"):
        assert call.exchange(name, None, {})[0] == 405
        call.succeeded.add(name)
