import lux
from tests.support.project import adder, adding_project
from tests.support.server import BillingServer


def test_a_report_says_so_when_every_proposal_was_rejected(tmp_path):
    optimizer = {"type": "reflective", "function": "proposer:propose"}
    with BillingServer(adder) as server:
        project = adding_project(tmp_path, server, cases=30, optimizer=optimizer, budget={"patience": 2})
        project.write(
            "proposer.py", "def propose(messages):\n    return '```\\nskill {{ expected }}\\n```'\n"
        )
        result = lux.run(tmp_path)

    said = "Every proposal was rejected before evaluation (2 placeholder added)."
    assert said in lux.report(result, "markdown").text
    assert said in project.lux("run").stdout
