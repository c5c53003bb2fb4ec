# expect: healthy
# All its memory is taken by imports, which go on until it ends.
import importlib

for name in "asyncio", "decimal", "unittest", "numpy", "torch":
    importlib.import_module(name)
