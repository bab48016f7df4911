"""Random functions whose results do not depend on the order of any sum."""

import random

import numpy as np

DTYPES = ["f8", "f8", "f8", "f4", "i8", "i4", "u1"]
VECTORS, MATRICES, NUMBERS = ["u", "v"], ["a", "b"], ["s", "t"]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.counters = []
        self.temporaries = []

    def function(self):
        body = ["s = " + self.pick(["0", "0.0", "1.5", "u[0]"]), "t = " + self.pick(["1", "x", "v[-1]"])]
        body += self.block(self.random.randint(1, 3), 0)
        body.append("return " + self.pick(["s, t", "s", self.array(1, 2), self.array(2, 2), "None"]))
        return "def function(n, x, u, v, a, b):\n" + "".join(f"    {line}\n" for line in body)

    def block(self, length, depth):
        return [line for _ in range(length) for line in self.statement(depth)]

    def indented(self, depth):
        kept = [*self.temporaries]
        lines = ["    " + line for line in self.block(self.random.randint(1, 2), depth + 1)]
        self.temporaries = kept
        return lines

    def statement(self, depth):
        roll, update = self.random.random(), self.pick(["=", "=", "+=", "-=", "*="])
        if roll < (0.55, 0.3, 0.1, 0)[min(depth, 3)]:
            return self.loop(depth)
        roll = self.random.random()
        if roll < 0.15 and depth < 4:
            lines = [f"if {self.condition()}:"]
            if self.counters and self.random.random() < 0.3:
                return [*lines, "    " + self.pick(["continue", "continue", "break"])]
            return lines + self.indented(depth) + self.pick([[], ["else:", *self.indented(depth)]])
        if roll < 0.35:
            return [f"{self.pick(NUMBERS)} {update} {self.number(2, self.pick(['s', 't']) if update != '*=' else 'x')}"]
        if roll < 0.65:
            return [f"{self.element()} {update} {self.number(2)}"]
        rank = self.pick([1, 1, 2]) if len(self.counters) < 2 else 1
        if roll < 0.75:
            value, name = self.array(rank, 2), f"w{len(self.temporaries)}"
            self.temporaries.append((name, rank))
            return [f"{name} = {value}"]
        if roll < 0.8:
            name = self.pick(VECTORS)
            return [f"{name}[{self.pick(VECTORS)} > {self.number(0)}] {update} {self.number(1)}"]
        # NumPy's own result depends on the layout where a row is assigned a column that crosses it.
        return [f"{self.view(rank)} {update} +{self.array(rank, 2)}"]

    def loop(self, depth):
        outer = self.pick([*self.counters, "n - 2"])
        bounds = self.pick(["n", "1, n - 1", "n - 2, 0, -1", "1, n - 1, 2", outer, f"{outer}, n - 1", "3"])
        self.counters.append(f"i{len(self.counters)}")
        lines = [f"for {self.counters[-1]} in range({bounds}):", *self.indented(depth)]
        self.counters.pop()
        return lines

    def index(self):
        i = self.pick(self.counters or ["1", "-2", "n // 2"])
        return self.pick(
            [
                i,
                i,
                i,
                i,
                f"{i} - 1",
                f"-1 - {i}",
                f"({i} + 1) % n",
                f"{i} // 2",
                "0",
                f"min({i} + 2, n - 1)",
                f"{i} + 1",
            ]
        )

    def element(self):
        return self.pick(
            [f"{self.pick(VECTORS)}[{self.index()}]", f"{self.pick(MATRICES)}[{self.index()}, {self.index()}]"]
        )

    def condition(self):
        test = f"{self.number(1, 't')} {self.pick(['<', '>=', '!=', '=='])} {self.number(0)}"
        on_counter = f"{self.index()} {self.pick(['<', '>', '=='])} {self.index()}"
        return self.pick([test, test, on_counter, f"{on_counter} and {test}", f"not {test} or {on_counter}"])

    def number(self, depth, variable="s"):
        """A product has `variable` on one side at most, or Python's integers would soon fill the memory."""
        if depth == 0 or self.random.random() < 0.2:
            return self.pick([self.element(), self.element(), variable, variable, "x", "2", "0.5", *self.counters[-1:]])
        a, b = self.number(depth - 1, variable), self.number(depth - 1, "x")
        plain = f"({a} {self.pick('++--*')} {b})"
        return self.pick(
            [plain] * 7
            + [f"({a} {self.pick(['/', '//', '%'])} {self.pick([b, '3'])})", f"{self.pick(['min', 'max'])}({a}, {b})"]
            + [f"abs({a})", f"({a} if {self.condition()} else {b})" if depth > 1 else f"-{a}", f"{self.view(1)}.max()"]
        )

    def view(self, rank):
        """Each axis has n - 2 elements."""
        first, second = (self.pick(["1:-1", "1:-1", ":-2", "2:", "-2:0:-1"]) for _ in range(2))
        matrix = self.pick([*MATRICES, "a.T"])
        if rank == 2:
            return f"{matrix}[{first}, {second}]"
        return self.pick([f"{self.pick(VECTORS)}[{first}]", f"{matrix}[{self.index()}, {first}]"])

    def array(self, rank, depth):
        if depth == 0 or self.random.random() < 0.15:
            return self.pick([self.view(rank), *(name for name, own in self.temporaries if own == rank)])
        a = self.array(rank, depth - 1)
        b = self.pick([self.array(rank, depth - 1), self.array(1, 0), self.number(0)])
        plain = f"({a} {self.pick('++--*')} {b})"
        other = (
            f"{self.array(2, depth - 1)}.min(axis={self.pick('01')})"
            if rank == 1
            else f"({self.array(1, 0)}[:, None] + {a})"
        )
        return self.pick([plain] * 5 + [other, f"np.where({a} > 1, {b}, {a})", f"np.maximum({a}, {b})", f"{a}.copy()"])


def arguments(seed, n):
    """A maker, as `compare` takes it."""
    kinds = random.Random(seed)
    common = kinds.choice(DTYPES)
    dtypes = [kinds.choice([common] * 6 + DTYPES[:4]) for _ in range(4)]
    layouts = [kinds.choice([0, 0, 0, 1, 2]) for _ in range(4)]
    x = kinds.choice([2, 0.25, np.float32(1.5), -3])

    def make(r):
        arrays = []
        for rank, dtype, layout in zip((1, 1, 2, 2), dtypes, layouts, strict=True):
            whole = (r.random((2 * n,) * rank) * 6 - 2 * (dtype != "u1")).astype(dtype)
            part = whole[(slice(None, None, -2 if layout == 2 else 2),) * rank]
            arrays.append(part if layout == 2 else part.copy("CF"[layout]))
        return (n, x, *arrays)

    return make
