"""Interferes with a build at a stage that is given by name, such as "Encoding" or "Writing".

As a program, it reads one order of JSON a line. For each, it runs `shardsmith` in a child that
sends itself a signal, and prints the child's exit code. Forking saves importing the engine again.
"""

import dataclasses
import importlib
import itertools
import json
import os
import signal
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from shardsmith.cli.main import main
from shardsmith.core.tuning import tuning
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.storage import local

# The moments that have no tasks.
LINKING = "Linking"  # An append is about to link one of the old files into its draft.
PUBLISHING = "Publishing"  # The draft is whole, and has not been moved.
SWAPPING = "Swapping"  # The draft has been moved aside, to take an older dataset's place.
PUBLISHED = "Published"  # The draft is in place, and the older dataset is not yet deleted.

ENDED = "The child ended with"


def before_each_task(monkeypatch, stage, action, runner=ThreadRunner):
    """Calls `action` before each task of a stage that a class of runner is given."""
    run = runner.__call__

    def act_and_call(call):
        action()
        return call()

    def run_with_action(self, name, tasks):
        if name == stage:
            tasks = [dataclasses.replace(t, call=partial(act_and_call, t.call)) for t in tasks]
        return run(self, name, tasks)

    monkeypatch.setattr(runner, "__call__", run_with_action)


def around_folder_moves(monkeypatch, stage, action):
    """Calls `action` just before a folder is moved for PUBLISHING, or just after for SWAPPING."""

    def move_and_act(move, source, target):
        is_folder = Path(source).is_dir()
        if is_folder and stage == PUBLISHING:
            action()
        move(source, target)
        if is_folder and stage == SWAPPING:
            action()

    monkeypatch.setattr(os, "replace", partial(move_and_act, os.replace))
    monkeypatch.setattr(os, "rename", partial(move_and_act, os.rename))


def before_each_link(monkeypatch, action):
    def act_and_link(link, *arguments, **keywords):
        action()
        link(*arguments, **keywords)

    monkeypatch.setattr(os, "link", partial(act_and_link, os.link))


def after_publishing(monkeypatch, action):
    def publish_and_act(publish, *arguments):
        publish(*arguments)
        action()

    monkeypatch.setattr(local, "_exchange", partial(publish_and_act, local._exchange))


def run_until_signal(arguments, stage, nth_task, signal_number, piece_bytes):
    """Runs `shardsmith`, and sends this process a signal when a stage gets to its nth task."""
    task_numbers = itertools.count(1)

    def signal_at_the_nth_task():
        if next(task_numbers) == nth_task:
            os.kill(os.getpid(), signal_number)
            time.sleep(600)  # The build must not wait for this task.

    tuning.piece_bytes = piece_bytes
    if stage in (PUBLISHING, SWAPPING):
        around_folder_moves(pytest.MonkeyPatch(), stage, signal_at_the_nth_task)
    elif stage == LINKING:
        before_each_link(pytest.MonkeyPatch(), signal_at_the_nth_task)
    elif stage == PUBLISHED:
        after_publishing(pytest.MonkeyPatch(), signal_at_the_nth_task)
    else:
        before_each_task(pytest.MonkeyPatch(), stage, signal_at_the_nth_task)
    return main(arguments)


def serve_orders():
    # A shell makes its background jobs ignore Ctrl-C, and their children inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    importlib.import_module("shardsmith.builders.pipeline")
    for line in sys.stdin:
        child = os.fork()
        if child == 0:
            os._exit(run_until_signal(**json.loads(line)))
        _, status = os.waitpid(child, 0)
        print(ENDED, os.waitstatus_to_exitcode(status), flush=True)


if __name__ == "__main__":
    serve_orders()
