def tour(call, hutch):
    made = call("POST /v1/tokens", {"user": "alice", "name": "phone", "ttl": "1h"})
    assert made.pop("token").startswith(f"hutch_{made['id']}_")
    assert call("GET /v1/tokens") == {"tokens": [made]}
    call.fails("conflict", "POST /v1/tokens", {"name": "phone"})
    call("DELETE /v1/tokens/{token}", token=made["id"])
    call.fails("not_found", "DELETE /v1/tokens/{token}", token="phone")

    assert call("PUT /v1/listener", {"listen": 0}) == call("GET /v1/listener")
    assert call("PUT /v1/listener", {"listen": "off"}) == {"url": None, "warning": None}

    assert call("GET /v1/whoami")["role"] == "operator"
    admins = call("GET /v1/config")["computer_use"]["admins"]
    call("PATCH /v1/config", {"computer_use": {"admins": ["carol"]}})
    assert call("GET /v1/whoami", user="carol")["role"] == "admin"
    call("PATCH /v1/config", {"computer_use": {"admins": admins}})
    call.fails("invalid", "PATCH /v1/config", {"sandbox": {"spares": -1}})

    events = {entry["event"] for entry in call("GET /v1/audit", since="1h", limit=50)["entries"]}
    assert events >= {"token", "listener", "settings"}
