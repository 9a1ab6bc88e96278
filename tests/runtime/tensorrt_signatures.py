"""Lists the signatures in NVIDIA's bindings, which import with no GPU once empty libraries stand in for TensorRT's.

To add a release to tensorrt_signatures.json, `pip install --no-deps --target FOLDER tensorrt-cu12-bindings==RELEASE`,
and run `PYTHONPATH=FOLDER python tests/runtime/tensorrt_signatures.py`.
"""

import ctypes
import importlib
import json
import operator
import re
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

LINKED = r"\0(create\w+_INTERNAL|get\w*PluginRegistry|getNvOnnxParserVersion|initLibNvInferPlugins|_ZN1\dnv\w+)(?=\0)"
NAMES = """
    Logger.__init__ Logger.ERROR Builder.__init__ Builder.create_network Builder.create_builder_config
    Builder.build_serialized_network NetworkDefinitionCreationFlag.EXPLICIT_BATCH OnnxParser.__init__ OnnxParser.parse
    OnnxParser.get_error ParserError.desc IBuilderConfig.set_flag IBuilderConfig.clear_flag
    IBuilderConfig.set_memory_pool_limit BuilderFlag.FP16 BuilderFlag.TF32 MemoryPoolType.WORKSPACE Runtime.__init__
    Runtime.deserialize_cuda_engine ICudaEngine.create_execution_context IExecutionContext.set_tensor_address
    IExecutionContext.get_tensor_shape IExecutionContext.execute_async_v3
""".split()  # noqa: SIM905


def imported():
    library = Path(find_spec("tensorrt_bindings").origin).with_name("tensorrt.so")
    content = library.read_bytes().decode("latin-1")
    source = "".join(f"int {name}(void) {{ return 0; }}" for name in set(re.findall(LINKED, content)))
    with tempfile.TemporaryDirectory() as scratch:
        for name in set(re.findall(r"libnv\w+\.so\.\d+", content)):
            command = ["c++", "-shared", "-fPIC", "-xc", "-", f"-Wl,-soname,{name}", "-o", f"{scratch}/{name}"]
            subprocess.run(command, input=source, text=True, check=True)
            ctypes.CDLL(command[-1])
    return importlib.import_module("tensorrt_bindings")


def overloads(member):
    """For each overload of a method, its parameters after `self`; one that has a default ends in `=`."""
    found = re.findall(r"^(?:\d+\. )?\w+\(self: [\w.]+(.*)\) -> ", member.__doc__ or "", re.MULTILINE)
    return [[name + "=" * (" = " in rest) for name, rest in re.findall(r", (\w+): ([^,]*)", each)] for each in found]


def signatures(trt):
    found = {}
    for name in NAMES:
        owner, _, attribute = name.partition(".")
        if hasattr(getattr(trt, owner), attribute):
            member = operator.attrgetter(name)(trt)
            found[name] = overloads(member) if callable(member) else None
    return found


if __name__ == "__main__":
    bindings = imported()
    print(json.dumps({bindings.__version__: signatures(bindings)}))
