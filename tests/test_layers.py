import ast

from loopd import shipped

# From the top. A package imports only those on later lines.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"daemon"},
    {"slack", "web"},
    {"engine"},
    {"classifier", "lessons", "evals", "audit"},
    {"doctor"},
    {"steps"},
    {"agents", "forges", "sandbox"},
    {"policy", "git", "store"},
    {"config"},
    {"change", "errors", "holder", "locks", "shipped"},
    {"clock", "results", "text", "__init__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [f"{prefix}{each.name}".split(".") for each in node.names]
            yield from (name[1] for name in names if name[0] == "loopd")


def test_imports_point_down_only():
    upward = set()
    for path in shipped.PACKAGE.rglob("*.py"):
        own = path.relative_to(shipped.PACKAGE).parts[0].removesuffix(".py")
        upward |= {
            (path.name, own, other) for other in imported(path) if other != own and DEPTH[other] <= DEPTH[own]
        }
    assert not upward
