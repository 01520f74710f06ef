def tour(call, hutch):
    archive = call("POST /v1/export", {"template": "host"})
    call.fails("forbidden", "POST /v1/import", archive)
    snapshot = call("POST /v1/import", archive, replace=False, host_programs=True)["id"]
    assert call("POST /v1/export", {"snapshot": snapshot}) == archive
    call.fails("invalid", "POST /v1/export", {"snapshot": snapshot, "template": "host"})
    call("DELETE /v1/snapshots/{snapshot}", snapshot=snapshot)
