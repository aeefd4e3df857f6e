# The browser that visits the dashboard. Playwright drives Debian's build, and downloads none of its own.
apt_install chromium
