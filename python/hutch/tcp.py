"""Connections to a daemon's listener. Imported only for those, since ssl is slow to load."""

from __future__ import annotations

import socket
import ssl
from urllib.parse import urlsplit

from .connection import Connection
from .endpoint import Endpoint
from .errors import DaemonUnavailable, InvalidArgument, Unauthorized
from .waiting import Waiter

_PORTS = {"http": 80, "https": 443}
_CONNECT_TIMEOUT = 20.0


class _TlsConnection(Connection):
    _would_block = (ssl.SSLWantReadError, ssl.SSLWantWriteError)
    _send_flags = 0


def _is_one_word(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text


class Dialer:
    """Opens connections to one endpoint, and knows what each request to it must carry."""

    def __init__(self, endpoint: Endpoint) -> None:
        try:
            url = urlsplit(endpoint.url)
            self._address = (url.hostname or "", url.port or _PORTS.get(url.scheme, 0))
            plain = not ("@" in url.netloc or url.query) and _is_one_word(endpoint.url)
            valid = plain and url.hostname and url.scheme in _PORTS
        except ValueError:
            valid = False
        if not valid:
            raise InvalidArgument("a daemon's URL is http://HOST:PORT or https://HOST:PORT")
        if not endpoint.token or not _is_one_word(endpoint.token):
            raise Unauthorized(
                f"{endpoint.url} needs a token from `hutch token create`, as token= or HUTCH_TOKEN"
            )
        self._url = endpoint.url
        self.prefix = url.path.rstrip("/")
        self.headers = f"Host: {url.netloc}\r\nAuthorization: Bearer {endpoint.token}\r\n"
        try:
            secure = url.scheme == "https"
            self._tls = ssl.create_default_context(cafile=endpoint.ca_file) if secure else None
        except OSError as error:
            raise InvalidArgument(f"cannot read CAs from {endpoint.ca_file}: {error}") from None

    def _connect(self, waiter: Waiter) -> Connection:
        connected = socket.create_connection(self._address, _CONNECT_TIMEOUT)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
        if self._tls:
            connected = self._tls.wrap_socket(connected, server_hostname=self._address[0])
        connected.setblocking(False)
        return (_TlsConnection if self._tls else Connection)(connected, waiter)

    async def connect(self, waiter: Waiter) -> Connection:
        """A new connection. No daemon is started."""
        try:
            return await waiter.call(lambda: self._connect(waiter))
        except ssl.SSLCertVerificationError as error:
            raise DaemonUnavailable(
                f"cannot trust {self._url}: {error.verify_message}; "
                "ca_file= or HUTCH_CA_FILE names the certificate that signed the server's"
            ) from None
        except OSError as error:
            raise DaemonUnavailable(f"cannot reach hutchd at {self._url}: {error}") from None
