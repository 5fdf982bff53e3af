"""From the caller's names, groups and rules to numbered terms."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from mipbss import checks
from mipbss.encoding import Encoding
from mipbss.solvers.rules import Rules, Terms


class TermTable:
    """The terms: the input columns in their order, with each group where its first column is."""

    def __init__(self, encoding: Encoding, groups: Mapping[Hashable, Iterable[Any]] | None):
        self._encoding = encoding
        self._group_names: dict[Hashable, int] = {}
        self._term_of_input: range | list[int] = range(len(encoding.terms))
        self.names: list[Hashable] = encoding.terms
        self.columns: tuple[tuple[int, ...], ...] = tuple(encoding.term_columns)
        if groups is not None:
            self._merge(groups)

    def find(self, name: Any, where: str) -> int:
        """The term with this name. A column inside a group stands for its group."""
        if isinstance(name, Hashable) and name in self._group_names:
            return self._group_names[name]
        return self._term_of_input[self._input(name, where)]

    def find_all(self, names: Any, where: str) -> Terms:
        return frozenset(self.find(name, where) for name in self._listed(names))

    def spell(self, terms: Iterable[int]) -> str:
        return ", ".join(repr(self.names[term]) for term in sorted(terms))

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {label: position for position, label in enumerate(self._encoding.terms)}

    def _listed(self, names: Any) -> Iterable[Any]:
        if names is None:
            return ()
        return [names] if isinstance(names, str) or not isinstance(names, Iterable) else names

    def _input(self, name: Any, where: str) -> int:
        if isinstance(name, bool | np.bool_):
            raise ValueError(f"{where} takes column names or positions, not a mask of booleans.")
        if isinstance(name, Hashable) and name in self._positions:
            return self._positions[name]
        # A number is a position only where it cannot be mistaken for a label.
        in_range = isinstance(name, Integral) and 0 <= int(name) < len(self._positions)
        if in_range and not any(isinstance(label, Integral) for label in self._positions):
            return int(name)
        name = name.item() if isinstance(name, np.generic) else name
        raise checks.unknown_name(name, [*self._encoding.terms, *self._group_names], where)

    def _merge(self, groups: Mapping[Hashable, Iterable[Any]]) -> None:
        if not isinstance(groups, Mapping):
            raise ValueError('groups must map names to columns, as in {"name": [columns]}.')
        labels = self._encoding.terms
        group_of: dict[int, Hashable] = {}
        for group, members in groups.items():
            inputs = [self._input(name, f"group {group!r}") for name in self._listed(members)]
            if not inputs:
                raise ValueError(f"Group {group!r} has no columns.")
            for position in inputs:
                if group_of.setdefault(position, group) != group:
                    raise ValueError(
                        f"Column {labels[position]!r} is in two groups, {group_of[position]!r} "
                        f"and {group!r}. Groups must not overlap."
                    )
        for group in groups:
            if group in self._positions and self._positions[group] not in group_of:
                raise ValueError(f"Group {group!r} has the name of a column. Rename the group.")
        names = [group_of.get(position, label) for position, label in enumerate(labels)]
        columns: dict[Hashable, tuple[int, ...]] = {}
        for name, encoded in zip(names, self._encoding.term_columns, strict=True):
            columns[name] = columns.get(name, ()) + encoded
        number = {name: term for term, name in enumerate(columns)}
        self.names, self.columns = list(columns), tuple(columns.values())
        self._term_of_input = [number[name] for name in names]
        self._group_names = {group: number[group] for group in groups}


def state_rules(
    table: TermTable,
    k: int,
    include: Any,
    exclude: Any,
    at_most_one: Any,
    requires: Any,
    candidates: Any,
) -> Rules:
    """The rules over numbered terms. Raises a ValueError that names any that cannot be met."""
    if requires is not None and not isinstance(requires, Mapping):
        raise ValueError("requires must map each term to those it needs, as in {term: [terms]}.")
    needs: dict[int, Terms] = {}
    for name, needed in (requires or {}).items():
        term = table.find(name, "requires")
        needs[term] = table.find_all(needed, "requires") | needs.get(term, frozenset())
    forced = table.find_all(include, "include")
    rules = Rules(
        include=Rules(requires=needs).closure(forced),
        exclude=table.find_all(exclude, "exclude"),
        at_most_one=_lists_of_terms(
            table, () if at_most_one is None else at_most_one, "at_most_one"
        ),
        requires=needs,
        candidates=None if candidates is None else _lists_of_terms(table, candidates, "candidates"),
    )
    _check_can_be_met(rules, table, k, forced)
    return rules


def _lists_of_terms(table: TermTable, lists: Any, where: str) -> tuple[Terms, ...]:
    found = []
    for names in lists if isinstance(lists, Iterable) else [lists]:
        if isinstance(names, str) or not isinstance(names, Iterable):
            raise ValueError(f"{where} must be a list of lists of terms, as in [[a, b], [c, d]].")
        found.append(table.find_all(names, where))
    return tuple(dict.fromkeys(found))


def _check_can_be_met(rules: Rules, table: TermTable, k: int, forced: Terms) -> None:
    def chosen() -> str:
        brought = rules.include - forced
        also = f", and requires adds {table.spell(brought)}" if brought else ""
        return f"include forces {table.spell(forced)}{also}"

    if both := rules.include & rules.exclude:
        raise ValueError(f"The rules clash: {chosen()}, but exclude has {table.spell(both)}.")
    if len(rules.include) > k:
        raise ValueError(f"The rules need {len(rules.include)} terms, but k is {k}: {chosen()}.")
    for family in rules.at_most_one:
        if len(family & rules.include) > 1:
            raise ValueError(
                f"The rules clash: {chosen()}, but at_most_one allows only one of "
                f"{table.spell(family)}."
            )
    if rules.candidates is not None and not any(rules.admits(c, k) for c in rules.candidates):
        raise ValueError(
            f"None of the {len(rules.candidates)} candidates has at most k = {k} terms and keeps "
            "the other rules (include, exclude, at_most_one, requires)."
        )
