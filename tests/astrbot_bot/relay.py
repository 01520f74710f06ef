"""relay.py FROM TO: passes connections on. Each is a port on loopback, or a Unix socket's path."""

import asyncio
import contextlib
import os
import sys


async def pour(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()


async def serve(source, target):
    async def carry(reader, writer):
        if target.isdigit():
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", target)
        else:
            far_reader, far_writer = await asyncio.open_unix_connection(target)
        await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))

    if source.isdigit():
        return await asyncio.start_server(carry, "127.0.0.1", source)
    os.umask(0)
    return await asyncio.start_unix_server(carry, source)


async def main():
    await (await serve(*sys.argv[1:])).serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
