"""The syntax tree of a function, if its source can be found and is still what was compiled."""

import __future__

import ast
import dis
import inspect
import linecache
from collections.abc import Iterator
from tokenize import TokenError
from types import CodeType, FunctionType
from weakref import WeakKeyDictionary

from .refusal import Unsupported

# These depend on what surrounds the function in its module.
_UNTELLING = ("PUSH_NULL", "PRECALL", "EXTENDED_ARG", "NOP", "RESUME", "COPY_FREE_VARS")
_MISSING = "its source is not available"
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

_definitions: WeakKeyDictionary[FunctionType, tuple[CodeType, ast.FunctionDef]] = WeakKeyDictionary()


def definition_of(function: FunctionType) -> ast.FunctionDef:
    code = function.__code__
    if function not in _definitions or _definitions[function][0] is not code:
        _definitions[function] = code, _find(function)
    return _definitions[function][1]


def _find(function: FunctionType) -> ast.FunctionDef:
    code = function.__code__
    if code.co_flags & _SUSPENDS:
        raise Unsupported("generators and coroutines are not modelled")
    lines = linecache.getlines(code.co_filename, function.__globals__)
    if not lines:
        raise Unsupported(_MISSING)
    # pytest compiles `assert` in its own way.
    is_rewritten = any(name.startswith("@py") for name in code.co_names + code.co_varnames)
    try:
        for definition in _candidates(code, lines):
            if is_rewritten or _fingerprint(compiled(definition, code)) == _fingerprint(code):
                return definition
    except (SyntaxError, ValueError, TokenError):
        pass
    raise Unsupported(_MISSING if code.co_filename == "<string>" else "its source has changed since it was imported")


def _candidates(code: CodeType, lines: list[str]) -> Iterator[ast.FunctionDef]:
    if code.co_name == "<lambda>":
        for node in ast.walk(ast.parse("".join(lines))):
            if isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno:
                (shell,) = ast.parse("def function(): pass").body
                assert isinstance(shell, ast.FunctionDef)
                shell.args, shell.body = node.args, [ast.copy_location(ast.Return(node.body), node.body)]
                yield ast.copy_location(shell, node)
        return
    text = "".join(inspect.getblock(lines[code.co_firstlineno - 1 :]))
    is_indented = text[:1].isspace()
    module = ast.increment_lineno(ast.parse("if 1:\n" * is_indented + text), code.co_firstlineno - 1 - is_indented)
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef):
            yield node
            return


def compiled(definition: ast.FunctionDef, like: CodeType, more_free_names: tuple[str, ...] = ()) -> CodeType:
    """With the free variables of `like`, and inside its class, where private names are mangled."""
    classes = [
        part
        for part, then in zip(*[like.co_qualname.split(".")[at:] for at in (0, 1)], strict=False)
        if "<locals>" not in (part, then)
    ]
    free = [name for name in like.co_freevars if name != "__class__" or not classes] + [*more_free_names]
    module = ast.parse(f"def outer({', '.join(free)}):\n class {classes[-1] if classes else '_'}:\n  def inner(): pass")
    inner = [node for node in ast.walk(module) if isinstance(node, ast.FunctionDef)][-1]
    declared = definition.args
    inner.args = ast.arguments(
        [ast.arg(it.arg) for it in declared.posonlyargs],
        [ast.arg(it.arg) for it in declared.args],
        declared.vararg and ast.arg(declared.vararg.arg),
        [ast.arg(it.arg) for it in declared.kwonlyargs],
        [None] * len(declared.kwonlyargs),
        declared.kwarg and ast.arg(declared.kwarg.arg),
        [],
    )
    inner.body = definition.body
    ast.copy_location(inner, definition)
    for argument in ast.walk(inner.args):
        ast.copy_location(argument, definition)
    flags = like.co_flags & __future__.annotations.compiler_flag
    code: CodeType = compile(module, like.co_filename, "exec", flags, dont_inherit=True)
    for _ in ("outer", "class", "inner"):
        code = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
    return code.replace(co_name=like.co_name, co_qualname=like.co_qualname, co_firstlineno=like.co_firstlineno)


def _fingerprint(code: CodeType) -> list[object]:
    marks: list[object] = [code.co_varnames]
    for step in dis.get_instructions(code):
        if step.opname not in _UNTELLING:
            is_plain = step.opcode not in dis.hasjrel and not isinstance(step.argval, CodeType)
            argument = step.argval if isinstance(step.argval, frozenset) else repr(step.argval)
            marks.append((step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), is_plain and argument))
    return marks
