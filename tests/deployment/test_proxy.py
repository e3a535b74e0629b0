import urllib.request

import pytest
from playwright.sync_api import expect

from scripts import harness
from tests.app.conftest import encode_png
from tests.conftest import PROJECT_ROOT

REPLICA_ARGUMENTS = ["--server.baseUrlPath", "roi"]
IMAGE_SIZE = (400, 600)
MAX_VISIT_COUNT = 24  # each visit picks a replica at random
HOSTING_CONFIG = """server {{
    listen 127.0.0.1:{port};
    client_max_body_size 0;
    location /apps/roi/roi-viz/ {{ return 403; }}
    location /apps/roi/ {{
        proxy_pass http://127.0.0.1:{app_port}/;
        proxy_http_version 1.1;
        proxy_set_header Host $http_host;
        proxy_set_header X-Forwarded-For $remote_addr;
        proxy_set_header Upgrade $http_upgrade;
        proxy_set_header Connection $http_connection;
    }}
}}"""


def read_example_config(port, replica_ports):
    return (
        (PROJECT_ROOT / "deploy" / "nginx.conf")
        .read_text()
        .replace(":8501;", f":{replica_ports[0]};")
        .replace(":8502;", f":{replica_ports[1]};")
        .replace("listen 8080", f"listen 127.0.0.1:{port}")
    )


def write_nginx_config(directory, example):
    paths = "".join(f"{kind}_temp_path {directory};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    log = f"log_format replicas $upstream_addr; access_log {directory}/replicas.log replicas;"
    path = directory / "nginx.conf"
    path.write_text(
        f"daemon off; master_process off; pid {directory}/pid; events {{}} http {{ {paths} {log} {example} }}"
    )
    return path


@pytest.mark.slow
def test_upload_and_drag_through_nginx_with_two_replicas(open_app, tmp_path):
    port = harness.find_free_port()
    url = f"http://127.0.0.1:{port}/roi"
    with harness.start_app(REPLICA_ARGUMENTS) as first, harness.start_app(REPLICA_ARGUMENTS) as second:
        config_path = write_nginx_config(tmp_path, read_example_config(port, [first.port, second.port]))
        with harness.start_process(["nginx", "-e", "stderr", "-c", str(config_path)], port):
            for _ in range(MAX_VISIT_COUNT):
                app = open_app("image=scene", url).upload_file("image.png", encode_png(0, IMAGE_SIZE))
                app.drag_pointer((40, 30), (100, 80), IMAGE_SIZE, release=False)
                expect(app.readout).to_contain_text("(40, 30, 100, 80)")
                app.page.mouse.up()
                assert app.wait_until_idle().link_parameters["box"] == "40,30,100,80"
                if len(used_replicas := set((tmp_path / "replicas.log").read_text().split())) == 2:
                    break
            public_request = urllib.request.Request(f"{url}/", headers={"Host": "roi.example"})
            assert urllib.request.urlopen(public_request).status == 200
    assert used_replicas == {f"127.0.0.1:{first.port}", f"127.0.0.1:{second.port}"}


@pytest.mark.slow
def test_the_shipped_configuration_with_a_public_name_a_stripped_prefix_and_no_route(open_app, tmp_path):
    port = harness.find_free_port()
    with harness.start_app(command=[*harness.STREAMLIT_COMMAND, "app.py"]) as server:
        config_path = write_nginx_config(tmp_path, HOSTING_CONFIG.format(port=port, app_port=server.port))
        with harness.start_process(["nginx", "-e", "stderr", "-c", str(config_path)], port):
            app = open_app("image=scene", f"http://{harness.PUBLIC_HOST}:{port}/apps/roi")
            app.upload_file("image.png", encode_png(0, IMAGE_SIZE))
            app.drag_pointer((40, 30), (100, 80), IMAGE_SIZE, release=False)
            expect(app.readout).to_contain_text("(40, 30, 100, 80)")
            app.page.mouse.up()
            assert app.wait_until_idle().reload_page().displayed_box == (40, 30, 100, 80)
            expect(app.page.locator(".is-at-rest .heatmaplayer image")).to_have_count(3)
            assert app.click_control("share").download_file("npz").startswith(b"PK")
