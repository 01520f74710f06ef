"""Who is offered which tool, for random settings and callers, against the table in docs/tools.md.

The seed is fixed. HUTCH_LONG_TESTS=1 tries more from a fresh one, and HUTCH_TEST_SEED repeats one.
"""

import os
import random
from urllib.parse import urlencode

IS_LONG = os.environ.get("HUTCH_LONG_TESTS") == "1"
SEED = int(os.environ.get("HUTCH_TEST_SEED") or (random.getrandbits(32) if IS_LONG else 1))

USERS = ["alice", "Alice", "alice ", "ali", "7", "é", "*", "+operator"]
FILES = {"read_file", "write_file", "edit_file", "grep"}
CODE = {"shell", "process", "python"}
TRANSFERS = {"upload_file", "download_file"}


def expected(rules, mode, user):
    if rules["runtime"] == "none":
        return set()
    is_admin = user is None or user in rules["admins"] or not rules["require_admin"]
    if rules["runtime"] == "local" or mode == "local":
        return FILES | CODE if is_admin else FILES
    return FILES | CODE | TRANSFERS if is_admin or rules["members_execute"] else FILES


def test_permissions(new_hutch):
    print(f"HUTCH_TEST_SEED={SEED}")
    dice = random.Random(SEED)
    hutch = new_hutch().start()
    for _ in range(2000 if IS_LONG else 40):
        rules = {
            "runtime": dice.choice(["none", "local", "sandbox", "sandbox"]),
            "admins": dice.sample(
                [user for user in USERS if user == user.strip()], dice.randrange(4)
            ),
            "require_admin": dice.random() < 0.8,
            "members_execute": dice.random() < 0.5,
        }
        mode = dice.choice(["native", "native", "local"])
        change = {"computer_use": rules, "sandbox": {"mode": mode, "template": "host"}}
        assert hutch.api("PATCH", "/v1/config", change)[0] == 200
        for user in [None, *dice.sample(USERS, 3)]:
            query = urlencode({"user": user} if user else {})
            offered = {tool["name"] for tool in hutch.api("GET", f"/v1/tools?{query}")[1]["tools"]}
            assert offered == expected(rules, mode, user), (change, user)

            # Its arguments are wrong, so one that is let through starts nothing.
            name = dice.choice(sorted(FILES | CODE | TRANSFERS))
            status, _ = hutch.api("POST", f"/v1/tools/{name}?{query}", {"nonsense": 1})
            assert status == (200 if name in offered else 403), (change, user, name)
