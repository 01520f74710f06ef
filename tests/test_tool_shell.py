def test_plain(new_hutch):
    hutch = new_hutch(config={"sandbox": {"template": "host"}}).start()
    _, result = hutch.api("POST", "/v1/tools/shell", {"command": "printf abc; exit 3"})
    assert (result["data"]["stdout"], result["data"]["exit_code"]) == ("abc", 3)
