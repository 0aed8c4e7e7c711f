"""Puts the protocol's descriptors in the package.

Unlike generated modules, they tie it to no release of protobuf, and clash with no other copy.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Descriptors(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        protos = Path(self.root, "../../proto").resolve()
        # A source archive already holds them.
        if Path(self.root, "PKG-INFO").exists():
            return
        self._folder = tempfile.TemporaryDirectory()
        made = Path(self._folder.name, "protocol.binpb")
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{protos}", f"-o{made}"]
        subprocess.run([*protoc, "tensord/v1/tensord.proto"], check=True)
        build_data["force_include"][str(made)] = f"tensord/{made.name}"
