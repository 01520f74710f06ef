def tour(call, hutch):
    archive = call("POST /v1/export", {"template": "host"})
    call.fails("forbidden", "POST /v1/import", archive)
    call("POST /v1/import", archive, name="toured", replace=False, host_programs=True)
    assert call("POST /v1/export", {"snapshot": "toured"}) == archive
    call.fails("invalid", "POST /v1/export", {"snapshot": "toured", "template": "host"})
    call("DELETE /v1/snapshots/{snapshot}", snapshot="toured")
