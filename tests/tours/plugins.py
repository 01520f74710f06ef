import shutil


def tour(call, hutch):
    made = call("POST /v1/plugins", {"name": "toured"})
    assert made in call("GET /v1/plugins")["plugins"]
    assert "toured" in [each["name"] for each in call("GET /v1/providers")["providers"]]
    call.fails("conflict", "POST /v1/plugins", {"name": "toured"})
    call.fails("invalid", "POST /v1/plugins", {"name": "../up"})
    changed = call("PATCH /v1/plugins/{plugin}/config", {"shell": "/bin/bash"}, plugin="toured")
    assert changed == call("GET /v1/plugins/{plugin}/config", plugin="toured")
    for verb in ("load", "reload", "unload"):
        plugin = call(f"POST /v1/plugins/{{plugin}}/{verb}", {"force": False}, plugin="toured")
        assert plugin["state"] == ("unloaded" if verb == "unload" else "loaded")
    shutil.rmtree(made["folder"])
    call.fails("not_found", "POST /v1/plugins/{plugin}/load", {}, plugin="toured")
