import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.testclient import TestClient

import sctopoprop as stp
from sctopoprop.app._server import create_app, open_listener

REQUEST = {"method": "get_overview", "params": {}}


@pytest.fixture
def client(start_app, make_blobs_adata):
    app = create_app(start_app(make_blobs_adata()).controller, "token", "launch", {"localhost", "[::1]"})
    return TestClient(app, base_url="http://localhost:8000", follow_redirects=False)


@pytest.mark.parametrize(
    ("path", "headers", "expected"),
    [
        ("/token/api", {}, 200),
        ("/token/api", {"origin": "http://localhost:8000"}, 200),
        ("/token/api", {"host": "[::1]:9000"}, 200),
        ("/api", {}, 403),
        ("/tokens/api", {}, 403),
        ("/é/api", {}, 403),
        ("/token/api", {"host": "example.invalid:8000"}, 403),
        ("/token/api", {"origin": "http://localhost:8001"}, 403),
        ("/token/api", {"origin": "null"}, 403),
    ],
)
def test_request_needs_token_host_and_origin(client, path, headers, expected):
    assert client.post(path, json=REQUEST, headers=headers).status_code == expected


def test_page_needs_token_and_is_limited_to_own_files(client):
    assert "default-src 'self'" in client.get("/token/").headers["content-security-policy"]
    assert [client.get(path).status_code for path in ("/", "/app.js", "/token/app.js")] == [403, 403, 200]
    assert client.get("/token/%2e%2e/_server.py").status_code == 404


def test_launch_token_works_once(client):
    assert client.get("/launch").headers["location"] == "/token/"
    assert client.get("/launch").status_code == 403


def test_large_request_is_refused(client):
    assert client.post("/token/api", content=b" " * 100_000).status_code == 413


def test_open_listener_used_port_raises():
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(stp.InputError, match="Cannot listen"):
        open_listener(*other.getsockname())


def test_run_server_in_event_loop_names_widget(make_blobs_adata):
    async def run_in_loop():
        stp.app.run_server(make_blobs_adata())

    with ThreadPoolExecutor() as executor, pytest.raises(stp.InputError, match="create_widget"):
        executor.submit(asyncio.run, run_in_loop()).result()
