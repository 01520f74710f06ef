"""An agent in one loop: a model is given a computer, and works until it has an answer.

    OPENAI_API_KEY=... python agent.py MODEL 'How many primes are below a million?'

It speaks Chat Completions, so OPENAI_BASE_URL may name any server that does.
"""

import json
import os
import sys
import urllib.request
import uuid
from typing import Any

from hutch import Forbidden, InvalidArgument, NotFound, Session, ToolResult

Message = dict[str, Any]

TURNS = 30


def ask(model: str, messages: list[Message], tools: list[dict[str, Any]]) -> Message:
    request = urllib.request.Request(
        os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions",
        json.dumps({"model": model, "messages": messages, "tools": tools}).encode(),
        {
            "Content-Type": "application/json",
            "Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', '')}",
        },
    )
    with urllib.request.urlopen(request) as response:
        reply: Message = json.load(response)["choices"][0]["message"]
    return reply


def perform(session: Session, name: str, arguments: str) -> ToolResult:
    print(f"> {name} {arguments}", file=sys.stderr)
    try:
        return session.call(name, arguments)
    except (Forbidden, InvalidArgument, NotFound) as refusal:  # The model can try something else.
        return ToolResult.from_error(refusal)


def solve(session: Session, model: str, task: str) -> str:
    skills = [f"Read {each.path} first for: {each.description}" for each in session.skills()]
    messages: list[Message] = [
        {"role": "system", "content": "\n".join(["You have a Linux computer.", *skills])},
        {"role": "user", "content": task},
    ]
    for _ in range(TURNS):
        reply = ask(model, messages, session.tools("openai"))
        if not reply.get("tool_calls"):
            return str(reply["content"])
        results = {
            call["id"]: perform(session, call["function"]["name"], call["function"]["arguments"])
            for call in reply["tool_calls"]
        }
        messages += [reply, *(result.to_openai(id) for id, result in results.items())]
        messages += [each for result in results.values() for each in result.to_openai_images()]
    return f"No answer after {TURNS} turns."


def main(model: str, task: str) -> None:
    session = Session(f"agent-{uuid.uuid4()}")
    try:
        print(solve(session, model, task))
    finally:
        session.delete()


main(*sys.argv[1:])
