"""Where the daemon is, and how gRPC is to reach it."""

import dataclasses
import ipaddress
import os
import re
import socket
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote

import grpc

File: TypeAlias = str | os.PathLike[str]

_SYSTEM_SOCKET = "/run/tensord/tensord.sock"

_OPTIONS = {
    "grpc.max_receive_message_length": -1,
    "grpc.enable_http_proxy": 0,  # $http_proxy is not meant for tensors
    "grpc.use_local_subchannel_pool": 1,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.happy_eyeballs_connection_attempt_delay_ms": 2000,  # or a busy first daemon is skipped
    "grpc.enable_retries": 0,  # they cannot replay chunks, or register memory anew
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Credentials:
    """For HOST:PORT. On a unix socket, a caller is known by its user."""

    tls: bool = False  # the next four turn it on too
    tls_ca: File | None = None  # authorities to trust, in place of gRPC's own
    tls_cert: File | None = None
    tls_key: File | None = None
    tls_name: str | None = None  # in the daemon's certificate, if not the first HOST
    token: str | None = dataclasses.field(default=None, repr=False)
    token_file: File | None = None
    allow_plaintext: bool = False  # sends the token beyond loopback without TLS

    @classmethod
    def from_environment(cls) -> "Credentials":
        """Reads $TENSORD_TLS_CA for `tls_ca`, and so on. A switch is 0 or 1."""
        values: dict[str, Any] = {}
        for field in dataclasses.fields(cls):
            variable = f"TENSORD_{field.name.upper()}"
            if text := os.environ.get(variable):
                if field.type is bool and text not in ("0", "1"):
                    raise ValueError(f"{variable} is {text!r}; it must be 0 or 1")
                values[field.name] = text == "1" if field.type is bool else text
        return cls(**values)


class Route:
    """A server and credentials, in gRPC's terms."""

    def __init__(self, server: str | None, credentials: Credentials) -> None:
        self.server = server or _default_server()
        self.socket_path: str | None = None
        self.metadata: tuple[tuple[str, str], ...] = ()
        self._options: dict[str, object] = dict(_OPTIONS)
        self._tls = None
        if self.server.startswith("unix:"):
            self.socket_path = re.sub("^/+", "/", self.server.removeprefix("unix:"))
            self._target = f"unix:{quote(self.socket_path)}"
            self._options["grpc.default_authority"] = "localhost"
            return
        places = [_split(each.strip()) for each in self.server.split(",")]
        self._target = f"dns:///{self.server.strip()}" if len(places) == 1 else _list_of(places)
        self._options["grpc.default_authority"] = credentials.tls_name or places[0][0]
        self._secure(credentials, all(_is_loopback(host) for host, _ in places))

    def open(self, module: Any, policy: str) -> Any:
        """A channel of grpc or grpc.aio."""
        options = [*self._options.items(), ("grpc.lb_policy_name", policy)]
        if self._tls:
            return module.secure_channel(self._target, self._tls, options)
        return module.insecure_channel(self._target, options)

    def _secure(self, given: Credentials, is_loopback: bool) -> None:
        files = (given.tls_ca, given.tls_key, given.tls_cert)
        if bool(given.tls_key) != bool(given.tls_cert):
            raise ValueError("tls_cert and tls_key go together")
        if given.tls or given.tls_name or any(files):
            self._tls = grpc.ssl_channel_credentials(
                *(Path(f).read_bytes() if f else None for f in files)
            )
        if token := _token_of(given):
            if not (self._tls or is_loopback or given.allow_plaintext):
                raise ValueError(f"the token would reach {self.server} in the clear; set tls")
            self.metadata = (("authorization", f"Bearer {token}"),)


def _token_of(given: Credentials) -> str | None:
    """Checked here, since some versions of grpcio crash on a header that is not valid."""
    if given.token and given.token_file:
        raise ValueError("there is both a token and a token_file; give one")
    text = Path(given.token_file).read_text("utf-8-sig", "replace") if given.token_file else None
    if text is None and not given.token:
        return None
    token = (given.token or text or "").strip()
    if not re.fullmatch("[!-~]+", token):
        raise ValueError("the token must be one word of ASCII, without its name")
    return token


def _default_server() -> str:
    """The user's own daemon, unless only the system's is there."""
    if named := os.environ.get("TENSORD_SERVER"):
        return named
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        own = f"{runtime}/tensord.sock"
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as probe:
            if not os.path.exists(_SYSTEM_SOCKET) or probe.connect_ex(own) == 0:
                return f"unix:{own}"
    return f"unix:{_SYSTEM_SOCKET}"


def _split(place: str) -> tuple[str, int]:
    host, _, port = place.rpartition(":")
    if not (host and port.isdecimal()):
        raise ValueError(f"server is {place!r}; it must be HOST:PORT or unix:PATH")
    return host, int(port)


def _list_of(places: list[tuple[str, int]]) -> str:
    """gRPC takes a list only of numeric addresses, all of one family."""
    addresses = []
    for host, port in places:
        for family, *_, address in socket.getaddrinfo(
            host.strip("[]"), port, type=socket.SOCK_STREAM
        ):
            addresses.append(
                f"[{'::ffff:' if family == socket.AF_INET else ''}{address[0]}]:{port}"
            )
    return f"ipv6:{','.join(addresses)}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
