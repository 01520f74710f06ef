"""Someone who pulls images, with logins and settings that the test chooses."""

import functools
import json
import os

import pytest

from hutch import SandboxError, pull
from image_servers import BASIC


class User:
    """Has a home and a Docker folder of their own. Set `env` and `settings` before any pull."""

    def __init__(self, new_hutch, folder, dead_proxy):
        self.new_hutch = new_hutch
        self.folder = folder
        self.settings = {}
        logins = ("DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME")
        self.env = dict.fromkeys(logins, str(folder)) | {"REGISTRY_AUTH_FILE": ""}
        self.env |= {"PATH": f"{folder}:{os.environ['PATH']}"}
        self.env |= {"HTTP_PROXY": dead_proxy, "HTTPS_PROXY": dead_proxy}

    @functools.cached_property
    def hutch(self):
        return self.new_hutch(config={"images": self.settings}, env=self.env).start()

    def log_in(self, host, **entry):
        settings = {"auths": {host: entry or {"auth": BASIC}}}
        (self.folder / "config.json").write_text(json.dumps(settings))

    def pulls(self, reference) -> str:
        """Returns the progress that was shown."""
        lines = []
        pull(reference, home=self.hutch.home, progress=lambda _, text: lines.append(text))
        return "\n".join(lines)

    def fails(self, reference, kind) -> str:
        with pytest.raises(SandboxError) as failure:
            self.pulls(reference)
        assert failure.value.code == kind, failure.value
        return str(failure.value)
