"""How each language spells comments, strings and names."""

from herma.policy.rules.inline.tokens import Syntax

_C_COMMENT = r"//.*|/\*(?s:.*?)(?:\*/|\Z)"

SYNTAXES = {
    "javascript": Syntax(
        _C_COMMENT + "|^#!.*",
        r"[$\w](?<!\d)[$\w]*",
        interpolation=r"\$\{([^{}]*)\}",
        interpolating="`",
        embedding="${",
        has_patterns=True,
    ),
    "perl": Syntax(
        r"#.*|(?ms:^=[a-z].*?(?:^=cut|\Z)|^__(?:END|DATA)__.*)",
        r"\$#?\w+|[@%][^\W\d]\w*|\$[^\s\w{]|[^\W\d]\w*",
        ".",
        r"@\{\[([^{}]*)\]\}|(\$\w+(?:\{[^{}]*\}|\[\d+\])?)",
        '"`',
        "'",
        backticks_run=True,
        has_patterns=True,
        quoting=r"(?<![>-])(?:q[qxwr]?|[msy]|tr)(?:[^\w\s,;=)}]| [({\[/])",
        here_document=r"<<~?['\"]?(?P<tag>[A-Z_]+)['\"]?",
        bare_calls=True,
        lines_end_statements=False,
    ),
    "ruby": Syntax(
        r"#.*|(?ms:^=begin.*?(?:^=end|\Z))",
        r"[$@]*[^\W\d]\w*[?!]?|\$[^\s\w]",
        interpolation=r"#\{([^{}]*)\}",
        interpolating='"`',
        embedding="#{",
        raw="'",
        backticks_run=True,
        has_patterns=True,
        quoting=r"%[qQwWxri]?[({\[|!/]",
        here_document=r"<<[~-]?['\"]?(?P<tag>[A-Z_]+)['\"]?",
        bare_calls=True,
    ),
    "php": Syntax(
        _C_COMMENT + r"|#.*|<\?php|\?>(?s:.*?)(?:<\?(?:php|=)?|\Z)|[@\\]",
        r"\$?[^\W\d]\w*",
        ".",
        r"\{(\$[^{}]*)\}|(\$\w+)",
        '"`',
        "'",
        backticks_run=True,
        here_document=r"<<<['\"]?(?P<tag>\w+)['\"]?",
        bare_calls=True,
        lines_end_statements=False,
    ),
    "lua": Syntax(r"--\[\[(?s:.*?)(?:\]\]|\Z)|--.*|^#!.*", joins="..", long_string=r"\[\[(?s:.*?)(?:\]\]|\Z)"),
    "r": Syntax(word=r"[^\W\d][\w.]*"),
    "julia": Syntax(joins="*", interpolation=r"\$\(?(\w+(?:\(\))?)\)?", interpolating='"`', backticks_run=True),
    "applescript": Syntax(r"--.*|#.*", joins="&", bare_calls=True),
    "python": Syntax(long_string=r"'''(?s:.*?)(?:'''|\Z)|\"\"\"(?s:.*?)(?:\"\"\"|\Z)"),
    "awk": Syntax(word=r"\$\w*|[^\W\d]\w*", has_patterns=True),
}
