import pytest

from loopd.change import Change
from loopd.policy.domains import check_files
from loopd.policy.shell.files_run import CHECKOUT, files_run

FILES = {
    "Makefile": "test:\n\t@./scripts/lint.py && sh more.sh\nserve:\n\tpython app.py\n",
    "api/Makefile": "include rules/all.inc\n",
    "api/rules/all.inc": "-include local.inc\ntest:\n\tsh test.sh\n",
    "ci/all.sh": 'cd "$(dirname "$0")" && python last.py',
}


@pytest.mark.parametrize(
    ("command", "run"),
    [
        ("./check", "check"),
        ("cd web && uv run python check.py app.py", "web/check.py"),
        ("python3 -m tools.check", "tools/check.py"),
        ("python3 -m pytest -q", "pytest.py pytest/__init__.py pytest/__main__.py"),
        ("make -C api", "api/rules/all.inc api/local.inc api/test.sh"),
        ("ruff check --config=lint.toml app.py", "lint.toml"),
        ("make -C web test", "web/Makefile"),
        ("make test", "Makefile scripts/lint.py more.sh"),
        ("bash ci/all.sh", "ci/all.sh ci/last.py"),
        ("test -f app.py && grep -q total app.py && wc -c app.py && python -m py_compile app.py", ""),
    ],
)
def test_a_command_runs_its_scripts_and_settings_but_not_what_it_examines(command, run):
    found = files_run(command, CHECKOUT, lambda path: FILES.get(path.partition("/")[2], ""))
    assert set(run.split()) <= found
    assert not {"app.py", "web/app.py"} & found


@pytest.mark.parametrize(
    ("path", "old", "new", "counts"),
    [
        ("package.json", '{"dependencies": {"jest": "1"}}', '{"dependencies": {"jest": "2"}}', False),
        ("web/package.json", "{}", '{"jest": {"passWithNoTests": true}}', True),
        ("package.json", "{}", "{", True),
        ("pyproject.toml", "", "[tool.poetry.dependencies]\nrequests = '2'", False),
        ("pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '-k none'", True),
        ("pyproject.toml", "", "[tool.pdm.scripts]\ntest = 'true'", True),
        ("setup.cfg", "", "[options]\ninstall_requires = tea", False),
        ("setup.cfg", "", "[tool:pytest]\naddopts = -k none", True),
        ("Cargo.toml", "", "[lib]\ntest = false", True),
        ("pom.xml", "", "<skipTests>true</skipTests>", True),
        ("build.gradle", "", "testImplementation 'junit:junit:4.13'", False),
        ("pom.xml", "<module>core</module>", "", True),
        ("pom.xml", "", "<module>core</module>", False),
        ("settings.gradle.kts", 'include(":core")', "", True),
        ("build.gradle", "useJUnitPlatform()", "", True),
        ("BUILD.bazel", "py_test(", "", True),
        ("Cargo.toml", "", "[workspace]\ndefault-members = ['docs']", True),
        ("src/lib.rs", "#[cfg(test)]", "", True),
        ("src/lib.rs", "fn a() {}", "fn b() {}", False),
    ],
)
def test_only_some_parts_of_a_manifest_decide_how_checks_run(path, old, new, counts):
    change = Change(path, old, new, removed=[1], added=[1])
    assert bool(check_files.edited_parts(change)) == counts


def test_tests_and_settings_are_known_by_name():
    tests = "tests/data.json a_test.go src/a.test.ts spec/a_spec.rb src/ShopTest.java pkg/testdata/in a.snap"
    settings = "tests/conftest.py web/jest.config.js .golangci.yml .cargo/config.toml phpunit.xml.dist"
    settings += " .gitignore .trivyignore .bazelrc billing/go.mod"
    assert all(check_files.is_test(Change(path)) for path in tests.split())
    assert all(check_files.is_setting(Change(path)) for path in settings.split())
    for path in "src/latest.py", "contest/app.js", "README.md":
        assert not check_files.is_test(Change(path)) and not check_files.is_setting(Change(path))
