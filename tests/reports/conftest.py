from html.parser import HTMLParser
from io import StringIO
from pathlib import Path

import pytest
from rich.console import Console

from torchconform.reports import folder, html, terminal


class Page(HTMLParser):
    """A rendered report, as a browser would take it apart."""

    def __init__(self, results):
        super().__init__()
        self.tags, self.ids, self.links, self.text = [], [], [], ""
        self.feed(html.render(results))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, [name for name, _ in attrs]))
        self.ids += [value for name, value in attrs if name == "id"]
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        if self.lasttag not in ("script", "style"):
            self.text += data


@pytest.fixture
def sample_path():
    return Path(__file__).parents[1] / "samples" / "results-1.json"


@pytest.fixture
def results(sample_path):
    """A failed run with a rule of every status, a new finding and a known one."""
    return folder.read(sample_path)


@pytest.fixture
def page():
    return Page


@pytest.fixture
def screen():
    def show(results):
        console = Console(file=StringIO(), width=100, color_system=None)
        terminal.show(results, console, Path("out"))
        return console.file.getvalue()

    return show
