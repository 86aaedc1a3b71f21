"""The rule of import-linter that holds everyone to what a package's `__init__.pyi` offers."""

import re
from pathlib import Path

from importlinter import Contract, ContractCheck, output

SOURCE = Path(__file__).parents[1] / "src"


class OfferedOnly(Contract):
    """From outside a package, only the package itself and the modules it lists are imported."""

    def check(self, graph, verbose):
        faults = []
        for stub in SOURCE.rglob("__init__.pyi"):
            package = ".".join(stub.parent.relative_to(SOURCE).parts)
            inside = {package, *graph.find_descendants(package)}
            offered = re.findall(r"^from \. import (\w+)", stub.read_text(encoding="utf-8"), re.M)
            faults += [
                f"{importer} -> {module}"
                for module in inside - {package}
                if module.removeprefix(f"{package}.").partition(".")[0] not in offered
                for importer in graph.find_modules_that_directly_import(module) - inside
            ]
        return ContractCheck(kept=not faults, metadata={"faults": sorted(faults)})

    def render_broken_contract(self, check):
        for fault in check.metadata["faults"]:
            output.print_error(fault, bold=False)
