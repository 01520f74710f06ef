"""Calls the file tools as one session."""

import base64
import uuid
from urllib.parse import urlencode


def texts(result):
    return [block["text"] for block in result["content"] if block["type"] == "text"]


class Session:
    def __init__(self, hutch, **caller):
        self.hutch = hutch
        self.query = urlencode({"session": uuid.uuid4().hex, **caller})

    def post(self, tool, **arguments):
        return self.hutch.api("POST", f"/v1/tools/{tool}?{self.query}", arguments)

    def call(self, tool, **arguments):
        status, result = self.post(tool, **arguments)
        assert status == 200 and not result["is_error"], result
        return result

    def refusal(self, tool, **arguments):
        status, result = self.post(tool, **arguments)
        assert status == 200 and result["is_error"], result
        return texts(result)[-1]

    def read(self, path, **window):
        return texts(self.call("read_file", path=path, **window))

    def pages(self, path):
        """Follows the notes to the end."""
        pages, window = [], {}
        while window is not None:
            result = self.call("read_file", path=path, **window)
            assert len("".join(texts(result)).encode()) <= 32 << 10
            pages.append(texts(result)[0])
            if window := result["data"].get("next"):
                assert f"offset={window['offset']}" in texts(result)[1]
        return pages

    def download(self, path):
        return base64.b64decode(
            self.call("download_file", path=path)["content"][1]["resource"]["blob"]
        )
