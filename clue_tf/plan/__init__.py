"""Deciding what a run will do, from facts about its data and its machine.

`planner.plan` is a pure function: nothing in this package reads a file, a clock or a device.
"""
