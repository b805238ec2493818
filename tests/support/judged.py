"""A campaign whose replies a rubric grades, against one server that plays the subject and the judge."""

import json
import re

from tests.support.project import Project

RUBRIC = {"type": "rubric", "rubric": "The reply is even."}


def answer_in(request):
    return re.search(r"<answer-(\w+)>\n(.*)\n</answer-\1>", request.user, re.DOTALL)[2]


def verdict(passed):
    return json.dumps({"reason": "So it is.", "score": int(passed)})


def echo_and_judge(request):
    """The subject repeats its number. The judge passes what the rubric says: even, odd or else anything."""
    if request.model == "subject":
        return request.user
    rubric, odd = request.user.partition("<task-")[0], int(answer_in(request)) % 2
    return verdict(not odd if "even" in rubric else odd if "odd" in rubric else True)


def calls(server, model):
    return [request for request in server.requests if request.model == model]


def graded_by(*assertions):
    return {"prompt": "{{ text }}", "assertions": list(assertions)}


def judged_project(folder, server, cases=6, **keys):
    project = Project(folder)
    project.write("prompt.md", "Repeat the number.\n")
    project.cases([{"id": f"c{n}", "text": str(n)} for n in range(cases)])
    usual = {
        "profiles": {"main": {"model": server.model(name="subject", max_output_tokens=16)}},
        "judge": {"model": server.model(name="judge", max_output_tokens=200)},
        "defaults": graded_by(RUBRIC),
    }
    project.campaign(**usual | keys)
    return project
