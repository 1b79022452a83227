"""Python's operators, by their names in the module `operator`."""

ARITHMETIC = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%",
    "pow": "**", "matmul": "@", "and_": "&", "or_": "|", "xor": "^",
    "lshift": "<<", "rshift": ">>",
}  # fmt: skip
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
AUGMENTED = {f"i{name.rstrip('_')}": f"{symbol}=" for name, symbol in ARITHMETIC.items()}
UNARY = {"neg": "-", "invert": "~"}
