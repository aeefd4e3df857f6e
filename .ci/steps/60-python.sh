# The newest Python, in conda-forge's build, which lacks calls that Debian's has (os.pidfd_open).
if [ ! -x "$TOOLS/python/bin/python3.14" ]; then
    micromamba create --yes --quiet --prefix "$TOOLS/python" --channel conda-forge python=3.14
fi

on_newest_python() {
    UV_PROJECT_ENVIRONMENT=$TOOLS/python-venv uv run --quiet --python "$TOOLS/python/bin/python3.14" "$@"
}
