def tour(call, hutch):
    skill = hutch.home / "skills/greet/SKILL.md"
    skill.parent.mkdir()
    skill.write_text("---\ndescription: Says hello\n---\n")
    assert call("GET /v1/skills")["skills"][0]["description"] == "Says hello"
    assert call("GET /v1/skills/{skill}", skill="greet")["text"] == skill.read_text()
    call.fails("not_found", "GET /v1/skills/{skill}", skill="wave")

    who = {"user": "alice", "session": "chat"}
    assert "write_file" in [tool["name"] for tool in call("GET /v1/tools", **who)["tools"]]
    for format in ("openai", "anthropic"):
        assert call("GET /v1/tools", format=format)["tools"]
    note = {"path": "note", "content": "hello"}
    assert not call("POST /v1/tools/{tool}", note, tool="write_file", **who)["is_error"]
    assert call("POST /v1/tools/{tool}", {}, tool="write_file", **who)["is_error"]
    call.fails("not_found", "POST /v1/tools/{tool}", {}, tool="fly")

    sandbox = call("POST /v1/sessions", **who)
    assert (sandbox["holder"], sandbox["session"]) == ("alice", "chat")
    assert call("GET /v1/sessions", user="alice") == {"sandboxes": [sandbox]}
    call("DELETE /v1/sessions/{session}", **who)
    call.fails("not_found", "DELETE /v1/sessions/{session}", **who)
