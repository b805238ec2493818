import json
import shutil
import signal
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

import lux
from lux.reports.dashboard import server
from lux.store.folder import StateFolder
from lux.store.labels import read_labels
from tests.support.project import Project, finished
from tests.support.reported import serving


def ask(url, path, body=None, **headers):
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
        names = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("GET" if body is None else "POST", path, body, names)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def unit_path(project, case):
    return f"/runs/{project.result.run}/unit?case={case}&candidate=better&profile=main&repetition=1"


@pytest.fixture
def copy(tuned, tmp_path):
    project = Project(tmp_path / "copy")
    shutil.copytree(tuned.folder / ".lux", project.folder / ".lux")
    project.result = tuned.result
    return project


@pytest.fixture
def url(copy):
    with serving(copy) as dashboard:
        assert dashboard.server_address[0] == "127.0.0.1"
        yield dashboard.url


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000"}, 200),
        ({"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "script"}, 403),
    ],
)
def test_host_and_origin_are_checked(url, copy, headers, status):
    found, body, _ = ask(url, "/", **headers)
    assert (found, copy.result.run in body) == (status, status == 200)


def test_a_label_needs_the_dashboards_own_origin(url, copy):
    path, label, state = unit_path(copy, "c3"), '{"passed": true}', StateFolder(copy.folder / ".lux")
    assert ask(url, path, label)[0] == ask(url, path, label, Origin="https://other.example")[0] == 403
    for bad in ("", "[]", '{"passed": "yes"}', '{"passed": null}', '{"passed": true, "note": 1}'):
        assert ask(url, path, bad, Origin=url)[0] == 400
    assert read_labels(state) == {}
    assert ask(url, path, label, Origin=url)[0] == 200
    assert [(each.on.output, each.passed) for each in read_labels(state).values()] == [("no idea", True)]


def test_nothing_outside_the_state_folder_is_served(url, copy, tmp_path):
    run, outside = copy.result.run, tmp_path / "elsewhere" / "runs" / "private"
    shutil.copytree(copy.folder / ".lux" / "runs" / run, outside)
    (copy.folder / ".lux" / "runs" / "linked").symlink_to(outside)
    paths = [
        *(
            "/runs/linked",
            "/runs/..%2F..%2F..%2Felsewhere%2Fruns%2Fprivate",
            "/../copy/.lux/format",
            "/runs/%00",
        ),
        *("/store.sqlite", f"/runs/{run}/journal.jsonl", f"/compare?a={outside}&b={run}"),
    ]
    assert {path: ask(url, path)[0] for path in paths} == dict.fromkeys(paths, 404)
    assert "linked" not in ask(url, "/")[1]


def test_test_cases_are_served_only_on_request(url, copy):
    page, unit = f"/runs/{copy.result.run}", unit_path(copy, "c33")
    assert "test-sum" not in ask(url, page)[1]
    assert "test-sum" in ask(url, f"{page}?test=1")[1]
    status, body, _ = ask(url, unit)
    assert (status, "test-sum" in body, "only on request" in body) == (400, False, True)
    assert "test-sum 33" in ask(url, f"{unit}&test=1")[1]
    assert ask(url, unit_path(copy, "none"))[0] == 404


def test_an_unchanged_page_is_not_sent_again(url, copy):
    page = f"/runs/{copy.result.run}"
    assert ask(url, page, If_None_Match=ask(url, page)[2]["ETag"])[:2] == (304, "")


def test_a_damaged_run_is_listed_and_explained(url, copy):
    copy.journal.write_text(copy.journal.read_text().replace('"subject"', '"judge"', 1))
    status, body, _ = ask(url, f"/runs/{copy.result.run}")
    assert (status, "does not match its hash" in body) == (500, True)
    assert "Damaged" in ask(url, "/")[1]


def test_a_port_in_use_is_refused_only_if_it_was_asked_for(url, copy, monkeypatch):
    state, port = StateFolder(copy.folder / ".lux"), urlsplit(url).port
    with pytest.raises(lux.InputError, match="another `--port`"):
        server.Dashboard(state, port)
    monkeypatch.setattr(server, "DEFAULT_PORT", port)
    with server.Dashboard(state) as second:
        assert second.url != url


def test_the_command_serves_until_it_is_stopped(tmp_path):
    process = Project(tmp_path).start("view", "--port", "0", "--json")
    try:
        said = json.loads("".join(iter(process.stdout.readline, "}\n")) + "}")
        assert "No runs yet" in ask(said["url"], "/")[1]
    finally:
        process.send_signal(signal.SIGTERM)
    finished(process, 0)
    assert list(tmp_path.iterdir()) == []
