"""Small tools for working on a statement before it is parsed."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

Tokens = list[Token]

OPENERS = frozenset({TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE})
CLOSERS = frozenset({TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE})

_QUOTED = frozenset({TokenType.IDENTIFIER, *(kind for kind in TokenType if kind.name.endswith("STRING"))})


@cache
def grammar_named(name: str) -> Dialect:
    grammar = Dialect.get_or_raise(name)
    grammar.INDEX_OFFSET = 0  # To shift a subscript, the parser would load and run sqlglot's optimizer.
    return grammar


def tokenize(sql: str, grammar: str) -> Tokens:
    return _tokenizer(grammar)(grammar_named(grammar)).tokenize(sql)


@cache
def _tokenizer(grammar: str) -> type[Tokenizer]:
    # sqlglot's tokenizer would turn everything after a word such as CALL into one string token.
    settings: dict[str, object] = {"COMMANDS": set()}
    if grammar == "duckdb":
        settings["IDENTIFIERS"] = ['"', "`"]
    if grammar == "bigquery":
        prefixes = ("r", "R", "rb", "rB", "Rb", "RB", "br", "bR", "Br", "BR")
        settings["RAW_STRINGS"] = [(p + quote, quote) for p in prefixes for quote in ("'", '"', "'''", '"""')]
    return type("Tokenizer", (grammar_named(grammar).tokenizer_class,), settings)


def word(token: Token) -> str:
    """The lower-case text of a keyword or an unquoted name. Empty for strings and quoted names."""
    return "" if token.token_type in _QUOTED else token.text.lower()


def new_tokens(sql: str, beside: Token, grammar: str) -> Tokens:
    """Tokenizes new SQL, giving each token the position of an existing one."""
    return [
        Token(t.token_type, t.text, beside.line, beside.col, beside.start, beside.end)
        for t in tokenize(sql, grammar)
    ]


def top_level(tokens: Tokens, start: int = 0) -> Iterator[int]:
    """The positions of tokens outside brackets, and of the brackets, up to an enclosing closing one."""
    depth = 0
    for at in range(start, len(tokens)):
        kind = tokens[at].token_type
        depth -= kind in CLOSERS
        if depth < 0:
            return
        if not depth:
            yield at
        depth += kind in OPENERS


def position(tokens: Tokens, *words: str, start: int = 0) -> int | None:
    return next((at for at in top_level(tokens, start) if word(tokens[at]) in words), None)


def closing(tokens: Tokens, opening: int) -> int:
    """The position of the bracket that closes this one, or the end."""
    return max(top_level(tokens, opening + 1), default=opening) + 1


def split(tokens: Tokens, is_separator: Callable[[Token], bool]) -> list[Tokens]:
    cuts = [at for at in top_level(tokens) if is_separator(tokens[at])]
    return [tokens[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(tokens)], strict=True)]


def is_comma(token: Token) -> bool:
    return token.token_type == TokenType.COMMA


class TokenTemplate:
    """Makes tokens from SQL with `{}` where existing tokens go."""

    def __init__(self, beside: Token, grammar: str) -> None:
        self.beside, self.grammar = beside, grammar

    def __call__(self, template: str, *parts: Tokens) -> Tokens:
        tokens: Tokens = []
        for text, part in zip(template.split("{}"), [*parts, []], strict=True):
            tokens += new_tokens(text, self.beside, self.grammar) + part
        return tokens

    def listed(self, parts: list[Tokens], separator: Tokens | None = None) -> Tokens:
        between = separator or self(",")
        return [token for part in parts if part for token in (*between, *part)][len(between) :]


def words_at(tokens: Tokens, start: int, count: int) -> list[str]:
    """The words from `start` on, with an empty one for each position outside the statement."""
    return [word(tokens[at]) if 0 <= at < len(tokens) else "" for at in range(start, start + count)]


def is_string(token: Token) -> bool:
    return token.token_type in _QUOTED and token.token_type != TokenType.IDENTIFIER


def name_end(tokens: Tokens, start: int) -> int:
    """The position after the dotted name that begins at `start`. BigQuery's names may have dashes."""
    end = start + 1
    while words_at(tokens, end, 1) in (["."], ["-"]):
        end += 2
    return min(end, len(tokens))


def identifiers(name: Tokens) -> list[exp.Expr]:
    """The parts of a dotted name, as sqlglot would give them."""
    parts: list[exp.Expr] = []
    for part in filter(None, split(name, lambda token: word(token) == ".")):
        for text in "".join(token.text for token in part).split("."):
            parts.append(exp.Identifier(this=text, quoted=not word(part[0])))
            parts[-1].meta.update(start=part[0].start, end=part[-1].end)
    return parts


def tokenize_string(string: Token, sql: str, grammar: str) -> Tokens:
    """Tokenizes the SQL in a string. The tokens have their positions in the whole script."""
    positions = _positions(string, sql)
    tokens = tokenize(string.text, grammar)
    for token in tokens:
        token.start, token.end = positions[token.start], positions[min(token.end, len(positions) - 1)]
    return tokens


def _positions(string: Token, sql: str) -> Sequence[int]:
    """Where each character of a string's value stands in the script, given its quotes and escapes."""
    at = sql.find(string.text, string.start + 1, string.end)
    if at >= 0:
        return range(at, at + len(string.text))
    quote = sql[string.end]
    at = sql.find(quote, string.start) + 1
    positions = []
    for letter in string.text:
        pair = sql[at : at + 2]
        at += pair == quote * 2 or (pair[:1] == "\\" and (letter != "\\" or pair == "\\\\"))
        positions.append(min(at, string.end))
        at += 1
    return positions
