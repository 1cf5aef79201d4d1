"""The README and docs/, taken apart for the tests that check them."""

import re
from dataclasses import dataclass

from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class CodeBlock:
    language: str
    text: str


def code_blocks(page):
    return [CodeBlock(*found) for found in FENCED.findall(page.read_text())]


def prose(page):
    return FENCED.sub("", page.read_text())
