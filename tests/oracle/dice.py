"""The seeded choices behind one query. Names come from small pools, so that they collide and shadow."""

import re
from random import Random

COLUMN_NAMES = ["x", "y", "z", "w", "total", "label", "email", "name", "id", "status", "Full Name", "Code"]
TABLE_ALIASES = ["a", "b", "c", "d", "e", "f", "g", "orders", "leads"]
CTE_NAMES = ["base", "final", "recent", "customers", "leads"]


class Dice:
    def __init__(self, seed, grammar):
        self.random = Random(seed)
        self.grammar = grammar
        self.fuel = self.pick([0, 1, 1, 2, 2, 3, 4, 6])

    def pick(self, choices):
        return self.random.choice(choices)

    def some(self, choices, most, least=1):
        return self.random.sample(choices, self.random.randint(least, min(most, len(choices))))

    def shuffled(self, choices):
        return self.random.sample(choices, len(choices))

    def chance(self, probability, feature=None):
        """Never, for a feature that the engine does not have."""
        return (feature is None or feature in self.grammar.features) and self.random.random() < probability

    def nests(self, probability, feature=None):
        """A chance that uses up fuel, so that every query ends."""
        taken = self.fuel > 0 and self.chance(probability, feature)
        self.fuel -= taken
        return taken

    def kinds(self):
        common_first = ["text"] * 5 + ["int"] * 2 + list(self.grammar.literals)
        return self.random.choices(common_first, k=self.random.randint(1, 4))

    def spell(self, name):
        """The same name, in any of the ways that the engine takes it."""
        if self.chance(0.05) or not re.fullmatch(r"[a-z_]\w*", name):
            quoted = name.upper() if self.chance(0.3, "any_case") else name
            return f"{self.grammar.quote}{quoted}{self.grammar.quote}"
        return name.upper() if self.chance(0.05) and "exact_case" not in self.grammar.features else name

    def listed(self, fields):
        return ", ".join(self.spell(field.name) for field in fields)
