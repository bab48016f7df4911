"""Seeded random functions, against CPython and NumPy. `NESTWISE_SEEDS=100:5000` runs more."""

import os
import runpy

import numpy as np
from generator import Writer, arguments
from support import compare


def test_generated_functions_do_what_python_does(tmp_path):
    seeds = range(*map(int, os.environ.get("NESTWISE_SEEDS", "0:60").split(":")))
    compiled = 0
    for seed in seeds:
        path = tmp_path / f"seed{seed}.py"
        path.write_text(Writer(seed).function())
        function = runpy.run_path(str(path), {"np": np})["function"]
        try:
            compiled += any(compare(function, *(arguments(seed, n) for n in (19, 37, 4))))
        except BaseException as error:
            error.add_note(f"seed {seed}:\n{path.read_text()}")
            raise
    assert compiled > len(seeds) / 2
