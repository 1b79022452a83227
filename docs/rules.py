"""Writes rules.md from the declarations: `python docs/rules.py`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from torchconform.checks import catalogue
from torchconform.registry import built_in
from torchconform.spec.check import Check
from torchconform.spec.rule import Rule

PAGE = Path(__file__).with_suffix(".md")
_INTRODUCTION = """\
# Rules

These are the {count:,} statements that a build is judged on. A rule's id is its operation and its
name, as in `cat.values`, and a heading links to the documentation that its rules come from.
`torchconform explain cat` prints one operation. This page is written by `python docs/rules.py`.

## Usual rules

Where an operation lists one of these by its name alone, it says this:
"""
_USUAL_FROM = 20  # operations


def page() -> str:
    checks = sorted(catalogue.checks(built_in()).values(), key=lambda check: check.family)
    said: dict[str, Counter[str]] = defaultdict(Counter)
    for rule in (rule for check in checks for rule in check.rules):
        said[_name(rule)][_sentence(rule)] += 1
    commonest = {name: sentences.most_common(1)[0] for name, sentences in said.items()}
    usual = {name: text for name, (text, count) in commonest.items() if count >= _USUAL_FROM}
    blocks = [_INTRODUCTION.format(count=sum(len(check.rules) for check in checks)).rstrip()]
    blocks.append("\n".join(f"- `{name}`: {text}" for name, text in sorted(usual.items())))
    for family, members in groupby(checks, lambda check: check.family):
        blocks += [f"## {family}", *(block for check in members for block in _entry(check, usual))]
    return "\n\n".join(blocks) + "\n"


def _entry(check: Check, usual: dict[str, str]) -> Iterator[str]:
    yield f"### [`{check.name}`]({check.rules[0].docs})"
    plain = [rule for rule in check.rules if usual.get(_name(rule)) == _sentence(rule)]
    lines = [f"- `{rule.id}`: {_sentence(rule)}" for rule in check.rules if rule not in plain]
    if plain:
        lines.append(f"- As usual: {', '.join(f'`{_name(rule)}`' for rule in plain)}.")
    yield "\n".join(lines)


def _name(rule: Rule) -> str:
    return rule.id.rpartition(".")[2]


def _sentence(rule: Rule) -> str:
    limits = "; ".join(filter(None, (rule.releases, *rule.only_on)))
    text = re.sub(r"([*_<\[\\`])", r"\\\1", rule.statement)
    return f"{text} (`{limits}`)" if limits else text


if __name__ == "__main__":
    PAGE.write_text(page())
