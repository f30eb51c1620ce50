"""Programs and command lines written for the release go on working."""

import json
from dataclasses import field, make_dataclass
from enum import StrEnum
from typing import Literal

import pytest
import tyro

from release import interface
from release.interface import breaks, describe_command, describe_object

RELEASED = json.loads(interface.SNAPSHOT.read_text("utf-8"))


@pytest.mark.parametrize("part", RELEASED)
def test_nothing_released_is_taken_back(part):
    assert list(breaks(RELEASED[part], getattr(interface, part)())) == []


def complaints(old, new):
    return "; ".join(breaks(old, new))


@pytest.mark.parametrize(
    ("later", "words"),
    [
        (lambda a, b=1, d=4, *, c=2, e=5: 0, ""),
        (lambda a=0, b=1, c=2, **more: 0, ""),
        (lambda a, *, c=2: 0, "b is gone"),
        (lambda a, d=4, b=1, *, c=2: 0, "b has moved"),
        (lambda a, b, *, c=2: 0, "b default is gone"),
        (lambda a, b=1, *, c=3: 0, "c default was 2 and is 3"),
        (lambda a, b=True, *, c=2: 0, "b default was 1 and is True"),
        (lambda a, *, b=1, c=2: 0, "b kind was"),
        (lambda a, /, b=1, *, c=2: 0, "a kind was"),
        (lambda a, b=1, *, c=2, d: 0, "d is new and required"),
    ],
)
def test_the_check_tells_a_changed_function_from_an_extended_one(later, words):
    found = complaints(describe_object(lambda a, b=1, *, c=2: 0), describe_object(later))
    assert words in found if words else not found


def test_the_check_sees_into_classes():
    def settings(*names, **members):
        fields = [(name, int, field(default=0)) for name in names]
        kind = make_dataclass("Settings", fields, namespace=members)
        return describe_object(kind)

    old = settings("a", "b", use=lambda self, x: 0)
    assert not complaints(old, settings("a", "b", "c", use=lambda self, x, y=0: 0))
    assert "a has moved" in complaints(old, settings("b", "a", use=lambda self, x: 0))
    assert "use is gone" in complaints(old, settings("a", "b"))
    assert "x is gone" in complaints(old, settings("a", "b", use=lambda self, y: 0))
    old, new = (describe_object(StrEnum("Status", {"OK": value})) for value in ("ok", "fine"))
    assert "OK was 'ok'" in complaints(old, new)


def test_the_check_tells_a_changed_command_from_an_extended_one():
    def command(run):
        config = (tyro.conf.PositionalMetavarFromFieldName,)
        text = interface.printed(lambda args: tyro.cli(run, args=args, config=config), "--help")
        return describe_command(text)

    def released(file: str, /, view: Literal["a", "b"] = "a", seed: int = 0): ...
    def more(file: str, /, n: int = 1, view: Literal["a", "c", "b"] = "a", seed: int = 0): ...
    def other(file: str, log: str, /, out: str, view: Literal["c", "b"] = "b"): ...

    assert not complaints(command(released), command(more))
    assert [line.strip() for line in breaks(command(released), command(other))] == [
        "positionals LOG is new and required",
        "flags --view default was 'a' and is 'b'",
        "flags --view no longer takes a",
        "flags --seed is gone",
        "flags --out is new and required",
    ]
