# PostgreSQL and Gitea, which the tests start and stop themselves, and a clock that can jump.
apt_install postgresql libfaketime make
if [ ! -x "$TOOLS/gitea/bin/gitea" ]; then
    micromamba create --yes --quiet --prefix "$TOOLS/gitea" --channel conda-forge gitea=1.25.5
fi
