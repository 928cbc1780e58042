import ast
import runpy

from hack.cluster.paths import ROOT


def test_the_toolbox_has_every_module_that_its_programs_import():
    listed = runpy.run_path(str(ROOT / "images/proctor/bundle_python.py"))["TOOLBOX_IMPORTS"]
    imported = set()
    for folder in ("inside", "benchmarks/frontier_engineering/unified"):
        for file in (ROOT / "operator/proctor" / folder).glob("*.py"):
            for node in ast.walk(ast.parse(file.read_text())):
                if isinstance(node, ast.Import):
                    imported |= {alias.name for alias in node.names}
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    imported.add(node.module)
    assert {"ctypes", "tempfile"} < imported
    assert {name for name in imported if not name.startswith("proctor.inside")} <= set(listed)
