"""Builds the C library into the wheel. It needs the repository around it, Go and a C compiler."""

import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LibraryHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.directory_of_library = tempfile.TemporaryDirectory()
        library = Path(self.directory_of_library.name, "libcollage.so")
        subprocess.run(
            ["go", "build", "-buildmode=c-shared", "-buildvcs=false", "-ldflags=-w", "-o", library, "."],
            cwd=Path(self.root).parent / "c",
            env=os.environ | {"CGO_ENABLED": "1"},
            check=True,
        )
        build_data["force_include"][str(library)] = "collage/libcollage.so"
        build_data["pure_python"] = False
        # ctypes loads it, so one wheel serves each Python.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.directory_of_library.cleanup()
