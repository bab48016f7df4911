import os
import tempfile

# Before the package is imported. The folder outlives the outcomes that are recorded at exit.
_home = tempfile.TemporaryDirectory(prefix="nestwise")
os.environ.update(NESTWISE_HOME=_home.name, NESTWISE_STRICT="1", NESTWISE_THREADS="2")
for name in ("NESTWISE_EAGER", "NESTWISE_KB"):
    os.environ.pop(name, None)
