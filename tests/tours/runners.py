import json

from runner_support import Runner, free_port, web_server

RUNNER = "/v1/runners/{runner}"


def tour(call, hutch):
    call.fails("conflict", "POST /v1/runners", {"name": "laptop"})
    file = hutch.home / "config.json"
    before = file.read_text()
    config = json.loads(before)
    config["sandbox"]["ws_port"] = free_port()
    file.write_text(json.dumps(config))

    added = call("POST /v1/runners", {"name": "laptop"}, user="alice")
    assert not call("GET /v1/runners", user="alice")["runners"][0]["connected"]
    assert call("PUT /v1/routing", {"active_runner": "laptop"}, user="alice")["problem"]
    assert call("PUT /v1/routing", {"active_runner": None}, user="alice")["provider"] == "native"
    assert call("GET /v1/routing", user="alice")["active_runner"] is None
    assert call(f"PATCH {RUNNER}", {"sync": True, "user": None}, runner="laptop")["sync"]
    answer = {"choices": [{"message": {"content": "hello"}}]}
    with web_server({"/chat/completions": (200, answer)}) as (url, _):
        model = ["--llm-provider", "openai", "--llm-base-url", url, "--llm-model", "small"]
        address = ["--server", added["server"], "--token", added["token"]]
        with Runner(hutch, "laptop", *address, *model) as runner:
            runner.connected()
            assert call("GET /v1/runners")["runners"][0]["llm_model"] == "small"
            assert call(f"GET {RUNNER}/models", runner="laptop") == {"models": ["small"]}
            question = {"messages": [{"role": "user", "content": "hi"}]}
            assert call(f"POST {RUNNER}/generate", question, runner="laptop")["content"] == "hello"
    call(f"DELETE {RUNNER}", runner="laptop")
    file.write_text(before)
