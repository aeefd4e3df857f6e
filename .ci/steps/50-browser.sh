# The browser that visits the dashboard. Playwright drives Debian's build, and downloads none of its own.
apt_install chromium

# A proxy to put before it, and a Prometheus to scrape it. Debian's would start as services.
if [ ! -x "$TOOLS/web/bin/prometheus" ]; then
    micromamba create --yes --quiet --prefix "$TOOLS/web" --channel conda-forge nginx=1.31.1 prometheus=2.34.0
fi
