"""A machine with TensorRT and a GPU, both stand-ins, for this process and those that it starts."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

STAND_INS = Path(__file__).with_name("stand_ins")


class StandInGpu:
    def __init__(self, folder, monkeypatch):
        self._patch = monkeypatch
        self.library = folder / "libcuda.so.1"
        self.cache = folder / "cache/tandem/tensorrt"
        self.hold = folder / "builds.hold"  # no build ends while this exists
        self._builds = folder / "builds"
        self._builds.touch()
        header = next(Path(sysconfig.get_path("purelib")).glob("nvidia/*/include/cuda.h"), None)
        if header is None:
            pytest.skip("CUDA's header, which comes with torch, is not installed")
        command = ["c++", "-shared", "-fPIC", "-xc", STAND_INS / "cuda.c", "-I", header.parent, "-o", self.library]
        subprocess.run(command, check=True)
        monkeypatch.setattr("tandem.runtime.tensorrt.cuda.LIBRARY", str(self.library))
        monkeypatch.syspath_prepend(STAND_INS)
        monkeypatch.setenv("PYTHONPATH", str(STAND_INS), prepend=os.pathsep)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(folder), prepend=os.pathsep)
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        monkeypatch.setenv("STAND_IN_BUILDS", str(self._builds))
        monkeypatch.delenv("TANDEM_RUNTIME", raising=False)
        self.install("10.3.0")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hold.unlink(missing_ok=True)
        self._forget()

    def install(self, release):
        self._forget()
        self._patch.setenv("STAND_IN_RELEASE", release)

    def fail(self, fault):
        self._patch.setenv("STAND_IN_FAULT", fault)

    def builds(self):
        return self._builds.read_text().split()[::2]

    def builders(self):
        return [int(each) for each in self._builds.read_text().split()[1::2]]

    def _forget(self):
        for name in ("tensorrt", "tandem.runtime.tensorrt.engine"):
            sys.modules.pop(name, None)
