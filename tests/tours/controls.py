from harness import ROOT

CONTROL = "POST /v1/sandboxes/{sandbox}/controls/{control}/{method}"


def tour(call, hutch):
    template = str(ROOT / "tests/bare-desktop.toml")
    options = {"template": template, "controls": {"desktop": {"resolution": "320x240"}}}
    sandbox = call("POST /v1/sandboxes", options)["id"]
    where = {"sandbox": sandbox, "control": "desktop"}
    assert call(CONTROL, {}, method="action", **where)["result"]["screen"] == [320, 240]
    described = call("GET /v1/sandboxes/{sandbox}/controls/{control}", **where)
    assert described["methods"]["windows"] == {"help": "List the windows."}
    listed = call("GET /v1/sandboxes/{sandbox}/controls", sandbox=sandbox)
    assert listed == {"controls": [described]}
    call.fails("not_found", CONTROL, {}, method="dance", **where)
    call("DELETE /v1/sandboxes/{sandbox}", sandbox=sandbox)
