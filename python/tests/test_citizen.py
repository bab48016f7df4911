"""A decorated function behaves as a function, in a process that does other things too."""

import inspect
import json
import os
import pickle
import signal
import subprocess
import threading

import numpy as np
import pytest
from support import output_of, runs, script

import nestwise


@nestwise.jit(eager=True)
def scale(a, by: float = 2.0, *, offset=0):
    """Scales it."""
    return a * by + offset


class Grid:
    def __init__(self):
        self.cells = np.ones(30)

    @nestwise.jit(eager=True, strict=True)
    def grow(self, by):
        """Grows it."""
        self.cells[1:] += by

    @nestwise.jit(eager=True, strict=True)
    @staticmethod
    def halve(a):
        return a / 2


def test_it_keeps_its_name_signature_and_docstring():
    assert (scale.__name__, scale.__doc__) == ("scale", "Scales it.")
    assert str(inspect.signature(scale)) == "(a, by: float = 2.0, *, offset=0)"
    assert [scale(np.ones(9))[0], scale(by=3, a=np.ones(9), offset=1)[0]] == [2, 4]
    with pytest.raises(TypeError, match=r"scale\(\) missing 1 required"):
        scale()


def test_methods():
    grid = Grid()
    grid.grow(2)
    assert (grid.cells[1], Grid.halve(grid.cells)[0], grid.halve(grid.cells)[0]) == (3, 0.5, 0.5)
    assert (grid.grow.__doc__, str(inspect.signature(grid.grow))) == ("Grows it.", "(by)")
    assert "optimized" in grid.grow.explain(2)


def test_it_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(scale)) is scale
    grow = pickle.loads(pickle.dumps(Grid().grow))
    grow(4)
    assert grow.__self__.cells[1] == 5


def test_an_assert_that_pytest_has_rewritten():
    @nestwise.jit(eager=True, strict=True)
    def double(a):
        assert a.ndim == 1
        return a * 2

    assert double(np.ones(9))[0] == 2


def test_without_source_it_runs_as_it_is():
    names = {}
    exec("def double(a): return a * 2", names)
    double = nestwise.jit(names["double"], eager=True)
    assert double(np.ones(9))[0] == 2
    assert double.explain(np.ones(9)) == "double: runs as Python: its source is not available"


def test_generators_and_built_ins_run_as_they_are():
    def count(n):
        yield from range(n)

    assert [*nestwise.jit(count)(3)] == [0, 1, 2]
    assert nestwise.jit(len)("abc") == 3


def test_source_that_was_edited_after_the_import_is_not_believed(tmp_path):
    source = """
    def double(a):
        return a * 2
    text = open(__file__).read()
    open(__file__, "w").write(text.replace("a * " + "2", "a * 3"))
    ours = nestwise.jit(double, eager=True)
    print(ours(np.ones(9))[0], ours.explain(np.ones(9)))
    """
    assert output_of(tmp_path, source) == "2.0 double: runs as Python: its source has changed since it was imported\n"


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf# \xc3\xa9\r\ndef f(a):\r\n\treturn a * 2\r\n",
        b"# coding: latin-1\nif 1:\n  def f(a):\n    '''\xe9\nx'''\n# c\n    return a * \\\n2",
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    (tmp_path / "saved.py").write_bytes(saved)
    source = "import saved; print(nestwise.jit(saved.f, eager=True, strict=True)(np.ones(9))[0])"
    assert output_of(tmp_path, source) == "2.0\n"


def test_in_a_notebook(tmp_path):
    source = """
    from IPython.core.interactiveshell import InteractiveShell
    shell = InteractiveShell.instance(user_ns={"np": np, "nestwise": nestwise})
    for by in (2, 3):
        shell.run_cell(f"@nestwise.jit(eager=True, strict=True)\\ndef f(a):\\n    return a * {by}", store_history=True)
        shell.run_cell("print(f(np.ones(9))[0])")
    """
    assert output_of(tmp_path, source, IPYTHONDIR=str(tmp_path)) == "2.0\n3.0\n"


ENDLESS = """
@nestwise.jit(eager=True, strict=True, threads={threads})
def spin(u, v, steps):
    for _ in range(steps):
        v[1:-1] = 0.5 * (u[:-2] + u[2:]) + 1
        u[1:-1] = v[1:-1] - v[0]
u, v = np.ones((2, 200000))
def announce():
    while v[1] == 1:
        pass
    print("running", flush=True)
import threading
threading.Thread(target=announce).start()
try:
    spin(u, v, 10**8)
except KeyboardInterrupt:
    u[:] = v[:] = 0
    spin(u, v, 1)
    print("interrupted", u[1])
"""


@pytest.mark.parametrize("threads", [1, 2])
def test_other_threads_run_and_ctrl_c_gets_through(tmp_path, threads):
    source = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + ENDLESS.format(threads=threads)
    with script(tmp_path, source) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=120)[0] == "interrupted 1.0\n"
        finally:
            process.kill()


def test_many_threads_call_at_once():
    results, before = {}, runs()

    def work(by):
        results[by] = [scale(np.ones(300_000), by).sum() for _ in range(20)]

    threads = [threading.Thread(target=work, args=(float(by),)) for by in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {by: [300_000 * by] * 20 for by in range(4)}
    assert runs() > before


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(tmp_path, method):
    source = f"""
    import multiprocessing
    @nestwise.jit(eager=True, strict=True)
    def total(n):
        return np.sqrt(np.full((n, 1000), 4.0)).sum()
    if __name__ == "__main__":
        total(2000)
        with multiprocessing.get_context("{method}").Pool(2) as pool:
            print(*pool.map(total, [2000, 30]), total(2000))
    """
    assert output_of(tmp_path, source) == "4000000.0 60000.0 4000000.0\n"


def test_outcomes_reach_the_knowledge_base_and_code_the_cache(tmp_path):
    source = """
    @nestwise.jit(eager=True)
    def blur_in_python(a):
        return a[1:] + a[:-1]
    blur_in_python(np.ones((300, 300)))
    """
    home = str(tmp_path / "home")
    logs = [script(tmp_path, source, NESTWISE_HOME=home, NESTWISE_LOG="info").communicate()[1] for _ in range(2)]
    assert ["analyse" in log for log in logs] == [True, False]
    command = [os.environ.get("NESTWISE", "nestwise"), "kb", "stats", "--json"]
    stats = json.loads(subprocess.check_output(command, env=os.environ | {"NESTWISE_HOME": home}))
    assert stats["local"] >= 2
    assert any("blur_in_python" in category["programs"] for category in stats["categories"])


def test_a_home_that_cannot_be_written_costs_nothing_else(tmp_path):
    (tmp_path / "file").touch()
    source = "print(nestwise.jit(lambda a: a * 2, eager=True, strict=True)(np.ones(9))[0])"
    assert output_of(tmp_path, source, NESTWISE_HOME=str(tmp_path / "file" / "home")) == "2.0\n"
