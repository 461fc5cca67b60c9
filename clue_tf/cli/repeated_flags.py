"""Refusing a flag that is given twice, of which the parser would keep only the last."""

from copy import copy
from typing import Any

from typer.core import TyperCommand, TyperOption

from clue_tf.errors import ClueError, listing


class Verb(TyperCommand):
    """A command whose single-valued flags may be repeated only with the same value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = [each for each in self.get_params(ctx) if isinstance(each, TyperOption)]
        single = [option for option in options if not (option.multiple or option.is_flag)]
        # A first pass parses those flags as if they could be repeated, to see all their values.
        parser = self.make_parser(ctx)
        for option in single:
            repeatable = copy(option)
            repeatable.multiple = True
            repeatable.add_to_parser(parser, ctx)
        given, _, _ = parser.parse_args([*args])
        for option in single:
            values = given.get(option.name or "")
            if isinstance(values, list) and len(set(values)) > 1:
                raise ClueError(
                    f"{option.opts[0]} takes one value, but was given {listing(values)}."
                )
        return super().parse_args(ctx, args)
