"""Small stored runs to report on, and a dashboard to serve them."""

import json
import threading
from contextlib import contextmanager

import lux
from lux.reports.dashboard.server import Dashboard
from lux.store.folder import StateFolder
from tests.support.project import Project, sums
from tests.support.server import BillingServer

HOSTILE = (
    "=SUM(A1) </script><img src=x onerror=f()> [/red] \x1b[2J\x00 <!-- ]]> | ``` `x` "
    "[a](javascript:f()) {{ 7 * 7 }} \u202e\uffff"
)
HOSTILE_SHOWN = HOSTILE.replace("\x1b", "\\x1b").replace("\x00", "\\x00").replace("\u202e", "\\u202e")
BASELINE_PROMPT = "Add the numbers.\nAnswer with a guess, in digits.\n"
BETTER_PROMPT = "Add the numbers.\nAnswer with the sum, in digits.\n"


def split_of(number):
    return "validation" if number < 30 else "test"


def _adder(request):
    """The baseline is right on every third case. `better` is right on all but cases 3 and 33."""
    number = int(request.user.split()[1])
    right = number not in (3, 33) if "the sum" in request.system else number % 3 == 0
    return str(number + 1) if right and "Shrug" not in request.system else "no idea"


@contextmanager
def tuning_project(folder, **keys):
    """30 validation and 30 test cases. On each split, `better` fixes 20 and breaks 1."""
    with BillingServer(_adder) as server:
        project = Project(folder)
        project.server = server
        project.write("prompt.md", BASELINE_PROMPT)
        project.write("better.md", BETTER_PROMPT)
        project.write(
            "worse.md", "Shrug, whatever the question is, and at much greater length than before.\n"
        )
        project.cases(
            [
                {"id": f"c{n}", "text": f"{split_of(n)}-sum {n} + 1", "expected": n + 1, "split": split_of(n)}
                for n in range(60)
            ]
        )
        profiles = {"main": {"model": server.model(max_output_tokens=16)}}
        variants = {"better": "better.md", "worse": "worse.md"}
        project.campaign(**{"profiles": profiles, "variants": variants, "racing": False} | keys)
        yield project


def tuned(folder, **keys):
    with tuning_project(folder, **keys) as project:
        project.result = lux.run(project.folder, state_dir=project.folder / ".lux")
    return project


def hostile(folder):
    """The hostile text is in the inputs, the subject, the replies and the judge's reasons."""

    def answer(request):
        if request.model == "judge":
            return json.dumps({"reason": HOSTILE, "score": 1})
        return "fine" if "better" in request.system and "#0" not in request.user else HOSTILE

    with BillingServer(answer) as server:
        project = Project(folder)
        project.write("prompt.md", "Say it.\n")
        project.write("better.md", f"Say it better.\n```\n{HOSTILE.replace(chr(0), '').replace('{{', '')}\n")
        cases = [
            {"id": f"<img src=x>/'\"|{n}", "text": f"{HOSTILE} #{n}", "split": split_of(n * 5)}
            for n in range(16)
        ]
        project.write("cases.json", json.dumps(cases))
        assertions = [{"type": "rubric", "rubric": "Is it polite?"}, {"type": "equals", "value": "fine"}]
        project.campaign(
            cases="cases.json",
            defaults={"prompt": "{{ text }}", "assertions": assertions},
            profiles={"main": {"model": server.model(max_output_tokens=200)}},
            judge={"model": server.model(name="judge", max_output_tokens=200)},
            variants={"better": "better.md"},
        )
        project.result = lux.run(project.folder, state_dir=project.folder / ".lux")
        project.evaluation = lux.evaluate(project.folder, state_dir=project.folder / ".lux")
    return project


@contextmanager
def serving(project):
    with Dashboard(StateFolder(project.folder / ".lux"), port=0) as dashboard:
        thread = threading.Thread(target=dashboard.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield dashboard
        finally:
            dashboard.shutdown()
            thread.join()


@contextmanager
def searching_project(folder):
    """The model adds rightly once it has been shown a demo."""

    def answer(request):
        return str(int(request.user.split()[0]) + 1) if len(request.messages) > 2 else "no idea"

    with BillingServer(answer) as server:
        project = Project(folder)
        project.write("prompt.md", BASELINE_PROMPT)
        project.cases(sums(60))
        project.campaign(profiles={"main": {"model": server.model(max_output_tokens=16)}}, optimizer="demos")
        yield project
