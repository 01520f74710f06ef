"""What hutchd runs for a plugin that has a main.py."""

import asyncio

from .host import serve
from .rpc import Connection

asyncio.run(serve(Connection()))
