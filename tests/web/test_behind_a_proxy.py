"""The dashboard behind a real nginx, with TLS and a path prefix, and scraped by a real Prometheus."""

import json
import socket
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlencode, urljoin
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.support.needs import TOOLS, need
from tests.support.team import eventually

pytestmark = pytest.mark.slow

BIN = TOOLS / "web/bin"
NGINX = """
user root root;  # Heeded only when it is started as root.
daemon off;
master_process off;
pid {folder}/nginx.pid;
events {{}}
http {{
  access_log off;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate {folder}/cert.pem;
    ssl_certificate_key {folder}/key.pem;
    location /tools/loopd/ {{
      proxy_pass http://{dashboard}/;
      proxy_set_header X-Forwarded-Proto https;
      proxy_set_header X-Forwarded-Prefix /tools/loopd;
    }}
    location / {{ return 404; }}
  }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def server(program, *args, port):
    def listens():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    need((BIN / program).exists(), program)
    with subprocess.Popen([BIN / program, *args], env={}) as process:
        try:
            eventually(listens)
            yield
        finally:
            process.terminate()


@pytest.fixture
def proxy(full, tmp_path):
    """Its address."""
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=loopd"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *request.split(), *names], cwd=tmp_path, check=True, capture_output=True)
    port = free_port()
    (tmp_path / "nginx.conf").write_text(NGINX.format(folder=tmp_path, port=port, dashboard=full.address))
    with server("nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf", port=port):
        yield f"127.0.0.1:{port}"


def test_a_browser_signs_in_and_never_leaves_the_prefix(page, full, proxy):
    root = f"https://{proxy}/tools/loopd/"
    answers = []
    page.on("response", lambda response: answers.append((response.url, response.status)))
    page.clock.install()
    page.goto(run := f"{root}runs/{full.run.id}")
    page.get_by_label("Token").fill(full.token)
    page.get_by_role("button").click()
    page.get_by_text("Waits for a person").wait_for()
    page.wait_for_load_state()
    assert page.url == run
    (cookie,) = page.context.cookies()
    assert cookie["secure"] and cookie["path"] == "/tools/loopd/"
    with page.expect_response(lambda response: response.request.resource_type == "fetch"):
        page.clock.run_for(11_000)

    links = set()
    for start in run, root, f"{root}loops/job", f"{root}evals":
        page.goto(start)
        links |= {urljoin(start, each.get_attribute("href")) for each in page.locator("a").all()}
    for link in links:
        page.goto(link)
    assert len(links) > 10
    assert [each for each in answers[1:] if not each[0].startswith(root) or each[1] >= 400] == []


def test_prometheus_scrapes_every_metric_through_it(full, proxy, tmp_path):
    (tmp_path / "token").write_text(full.token)
    job = {
        "job_name": "loopd",
        "scrape_interval": "2s",
        "scheme": "https",
        "metrics_path": "/tools/loopd/metrics",
        "tls_config": {"ca_file": "cert.pem"},
        "authorization": {"credentials_file": "token"},
        "static_configs": [{"targets": [proxy]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    port = free_port()
    flags = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]

    def values(query):
        url = f"http://127.0.0.1:{port}/api/v1/query?{urlencode({'query': query})}"
        with suppress(OSError), build_opener(ProxyHandler({})).open(url) as response:
            return [float(each["value"][1]) for each in json.load(response)["data"]["result"]]

    with server("prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}", port=port):
        eventually(lambda: values("up == 1"))
        assert values("loopd_approvals_pending") == [1]
        assert values('loopd_loop_recent_stops_by_domain{loop="job", domain="payments"}') == [1]
        # It drops a series that comes twice, with no more than a line in its log.
        assert values('count({__name__=~"(loopd|process)_.+"})') == values("scrape_samples_scraped")
