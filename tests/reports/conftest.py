import pytest

from tests.support import reported


@pytest.fixture(scope="session")
def tuned(tmp_path_factory):
    return reported.tuned(tmp_path_factory.mktemp("tuned"))


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    return reported.hostile(tmp_path_factory.mktemp("hostile"))
