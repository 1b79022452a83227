import pytest

from torchconform.reference.core.parse import parse
from torchconform.reference.core.program import Program


@pytest.fixture(scope="session")
def evaluate():
    """Runs a case's text on the model, and gives the last step's result."""

    def run(text):
        program = Program()
        return [program.run(step) for step in parse(text).steps][-1]

    return run
