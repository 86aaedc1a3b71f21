"""The source keeps to CONTRIBUTING.md: one name for one thing, and documented boundaries."""

import ast
import re
from collections import Counter
from pathlib import Path

import docstring_parser

import napari_shapemaps as sm

ROOT = Path(sm.__file__).parent
MODULES = {path: ast.parse(path.read_text(encoding="utf-8")).body for path in ROOT.rglob("*.py")}


def repeated(names):
    return [name for name, count in Counter(names).items() if count > 1]


def type_name(statement):
    """Of a class or of an alias for a type. Type variables mean nothing outside their module."""
    match statement:
        case ast.ClassDef(name=name):
            return name.lstrip("_")
        case ast.Assign([ast.Name(name)]) if "TypeVar" not in ast.unparse(statement):
            return name if re.fullmatch(r"([A-Z][a-z]+)+", name) else None


def offered(stub):
    """The functions and classes that a package lists, and the public ones of modules it lists."""
    for line in ast.parse(stub.read_text(encoding="utf-8")).body:
        name = line.names[0].name
        path = stub.parent.joinpath(*(line.module or name).split(".")).with_suffix(".py")
        for definition in MODULES.get(path, ()):
            if isinstance(definition, ast.FunctionDef | ast.ClassDef) and (
                definition.name == name if line.module else definition.name[0] != "_"
            ):
                yield definition


def is_documented(definition):
    text = docstring_parser.parse(ast.get_docstring(definition), docstring_parser.Style.NUMPYDOC)
    if isinstance(definition, ast.ClassDef):
        return bool(text.short_description)
    described = {name.strip("* ") for each in text.params for name in each.arg_name.split(",")}
    parameters = {a.arg for a in ast.iter_child_nodes(definition.args) if isinstance(a, ast.arg)}
    result_is_described = text.returns or ast.unparse(definition.returns) == "None"
    return bool(text.short_description) and (
        not parameters or (described == parameters and result_is_described)
    )


def test_no_two_files_share_a_name():
    assert repeated(path.name for path in MODULES) == ["__init__.py"]


def test_no_two_types_share_a_name():
    assert repeated(filter(None, (type_name(s) for body in MODULES.values() for s in body))) == []


def test_what_the_library_offers_documents_its_parameters_and_results():
    stubs = [stub for stub in ROOT.rglob("*.pyi") if "plugin" not in stub.relative_to(ROOT).parts]
    definitions = [(stub.parent.name, each) for stub in stubs for each in offered(stub)]
    assert len(definitions) > 200
    assert [f"{where}.{each.name}" for where, each in definitions if not is_documented(each)] == []
