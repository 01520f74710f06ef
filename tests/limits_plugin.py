"""A plugin, and a control's worker, whose answers are as large as the names in its calls say."""

import json
import sys

FOLDER, FILE = 0o40755, 0o100644
TOOL = {"name": "blocks", "description": "Gives them", "parameters": {"type": "object"}}
METHOD = {"help": "", "parameters": {}, "read_only": False, "timeout": 60}


def number(text):
    return int("".join(filter(str.isdigit, text)) or 0)


def create(record, **_):
    padding = number(record["sandbox_name"] or "") - len('{"a":""}')
    methods = ["file.stat", "file.list", "file.read", "process.start"]
    if record["sandbox_name"] == "whole":
        methods.remove("process.start")
    return {"connect_info": {"a": "x" * padding}, "methods": methods}


def stat(path, **_):
    return {"mode": FILE, "size": number(path)} if "file" in path else {"mode": FOLDER}


def list_folder(path, **_):
    return {"entries": [{"name": "in", "mode": FOLDER}] * (path.count("/in") < number(path))}


def blocks(arguments, **_):
    for _ in range(arguments.get("lines", 0)):
        print("chatter", file=sys.stderr, flush=True)
    image = {"type": "image", "mimeType": "image/png", "data": "A" * arguments.get("size", 4)}
    return {"content": [image] * arguments.get("count", 1)}


def describe():
    methods = {f"m{n}": METHOD for n in range(number(sys.argv[-1]))}
    return {"package": "limits", "version": "1", "methods": methods}


def call(arguments, **_):
    return {"value": "x" * (arguments["size"] - 2), "data": "AA==", "media_type": "image/png"}


ANSWERS = {
    "initialize": lambda **_: {
        "providers": [{"id": "limits", "capabilities": ["shell"], "tools": [TOOL]}]
    },
    "sandbox.create": create,
    "exec": lambda **_: {"returncode": 0},
    "process.start": lambda **_: {"process": 1},
    "file.stat": stat,
    "file.list": list_folder,
    "file.read": lambda **_: {"data": ""},
    "tool.call": blocks,
    "find": lambda: {"installed": True},
    "describe": describe,
    "call": call,
}


def reply(request, result):
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


# A sandbox's commands run, and their polls wait, until its file /end is asked for.
polls, are_over = [], False
for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "process.poll":
        polls.append(request)
    elif "id" in request:
        reply(request, ANSWERS.get(request["method"], lambda **_: {})(**request["params"]))
    are_over = (are_over or '"/end"' in line) and request["method"] != "sandbox.create"
    while are_over and polls:
        reply(polls.pop(), {"returncode": 0})
